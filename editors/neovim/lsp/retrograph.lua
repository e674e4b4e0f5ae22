---@type vim.lsp.Config
return {
  cmd = { 'retrograph', '--stdio' },
  filetypes = { 'python', 'cpp', 'c' },
  root_markers = {
    { '.retrograph.toml', '.git' },
    { 'pyproject.toml', 'setup.py', 'compile_commands.json', 'CMakeLists.txt' },
  },
  -- Attaches to C buffers only for `.h` files, which may be C++. Without an argument, `on_dir` uses `root_markers`.
  root_dir = function(buffer, on_dir)
    if vim.bo[buffer].filetype ~= 'c' or vim.endswith(vim.api.nvim_buf_get_name(buffer), '.h') then
      on_dir()
    end
  end,
  -- A file outside any project, such as a system header, reuses a running server to avoid loading the models twice.
  reuse_client = function(client, config)
    local is_usable = client.name == config.name and not client:is_stopped()
    return is_usable and (config.root_dir == nil or config.root_dir == client.root_dir)
  end,
  capabilities = {
    experimental = { retrographStatus = true },
    -- Allows enabling the `menu` setting without a restart.
    textDocument = { completion = { dynamicRegistration = true } },
  },
  handlers = {
    ['retrograph/status'] = function(_, status, context)
      require('retrograph.status').set_status(context.client_id, status)
    end,
  },
  -- Neovim sends `settings` only after initialization, when the server would already be loading the default models.
  before_init = function(params, config)
    params.initializationOptions = config.settings and config.settings.retrograph
  end,
  on_attach = function(client, buffer)
    require('retrograph.cursor').attach(client, buffer)
    if vim.lsp.inline_completion then
      vim.lsp.inline_completion.enable(true, { bufnr = buffer })
    end
  end,
}
