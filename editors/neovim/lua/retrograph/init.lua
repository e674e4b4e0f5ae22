local ghost_text = require('retrograph.ghost_text')
local status = require('retrograph.status')

local M = {}

local function get_current_client()
  return vim.lsp.get_clients({ name = 'retrograph', bufnr = 0 })[1]
end

--- Accepts all ghost text. Returns false if there is none, as do `accept_word` and `accept_line`.
function M.accept()
  return ghost_text.accept_prefix('.*')
end

function M.accept_word()
  -- Bytes above 127 count as word characters, so that a UTF-8 sequence is never split.
  return ghost_text.accept_prefix('^%s*[%w_\128-\255]+', '^%s*[^%s%w_\128-\255]+', '.*')
end

function M.accept_line()
  return ghost_text.accept_prefix('^%s*[^\n]*')
end

--- Requests a suggestion regardless of its confidence. A second call at the same position adds alternatives.
function M.suggest()
  ghost_text.request_completion(vim.lsp.protocol.InlineCompletionTriggerKind.Invoked)
end

--- Executes one of the server's commands: `explain`, `pause` or `source`.
function M.execute_command(name)
  local client = get_current_client()
  if client then
    client:request('workspace/executeCommand', { command = 'retrograph.' .. name })
  else
    vim.notify('retrograph is not attached to this buffer: see :checkhealth retrograph', vim.log.levels.WARN)
  end
end

--- Merges `changes` into the settings of running and future servers.
function M.configure(changes)
  vim.lsp.config('retrograph', { settings = { retrograph = changes } })
  for _, client in ipairs(vim.lsp.get_clients({ name = 'retrograph' })) do
    client.settings = vim.tbl_deep_extend('force', client.settings, { retrograph = changes })
    client:notify('workspace/didChangeConfiguration', { settings = client.settings })
  end
end

--- Returns status line text such as `ready (cpu)` or `indexing 40%`, or '' if no server is attached to the buffer.
function M.status()
  local client = get_current_client()
  return client and status.format_status(client.id) or ''
end

return M
