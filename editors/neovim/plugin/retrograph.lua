vim.api.nvim_create_user_command('Retrograph', function(command)
  require('retrograph').execute_command(command.args)
end, {
  nargs = 1,
  desc = 'Pause retrograph, explain the last request, or open the source of the last suggestion',
  complete = function(prefix)
    return vim.tbl_filter(function(name)
      return vim.startswith(name, prefix)
    end, { 'explain', 'pause', 'source' })
  end,
})
