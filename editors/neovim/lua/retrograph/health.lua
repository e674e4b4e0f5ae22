local M = {}

local function check_neovim_version()
  if vim.fn.has('nvim-0.11.3') == 0 then
    vim.health.error('Unsupported Neovim version.', 'Use 0.12 for ghost text, or 0.11.3 for the completion menu.')
    return false
  elseif not vim.lsp.inline_completion then
    vim.health.info('Ghost text requires Neovim 0.12. Suggestions appear in the completion menu: CTRL-X CTRL-O.')
  elseif require('retrograph.ghost_text').get_completors() then
    vim.health.ok('Neovim supports ghost text.')
  else
    vim.health.warn('The manual trigger is not supported in this Neovim version.', 'Update the plugin.')
  end
  return true
end

local function check_executable()
  local command = vim.lsp.config.retrograph.cmd
  if type(command) ~= 'table' then
    return vim.health.info('`cmd` is a function, so the executable is not checked.')
  elseif vim.fn.executable(command[1]) == 0 then
    return vim.health.error(command[1] .. ' is not executable.', 'Add it to PATH, or set `cmd` with vim.lsp.config().')
  end
  local result = vim.system({ command[1], '--version' }, { text = true }):wait()
  if result.code == 0 then
    vim.health.ok(('%s at %s'):format(vim.trim(result.stdout), vim.fn.exepath(command[1])))
  else
    vim.health.error(('%s failed to start: %s'):format(command[1], vim.trim(result.stderr)))
  end
end

local function check_servers()
  local clients = vim.lsp.get_clients({ name = 'retrograph' })
  if #clients == 0 and vim.lsp.is_enabled('retrograph') then
    vim.health.info('No server is running. One starts with the first Python or C++ buffer.')
  elseif #clients == 0 then
    vim.health.warn('The server is not enabled.', "Add vim.lsp.enable('retrograph') to your configuration.")
  end
  for _, client in ipairs(clients) do
    local status = require('retrograph.status').get_status(client.id)
    local message = ('%s: %s'):format(client.root_dir or 'No root directory', status.message)
    if status.state == 'failed' then
      vim.health.error(message, 'Run `retrograph doctor` in that directory.')
    elseif status.state == 'paused' then
      vim.health.warn(message, 'Resume with :Retrograph pause')
    else
      vim.health.ok(message)
    end
  end
end

function M.check()
  vim.health.start('retrograph')
  if check_neovim_version() then
    check_executable()
    check_servers()
  end
end

return M
