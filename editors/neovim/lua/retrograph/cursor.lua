-- Sends cursor positions to the server, so that it can prefetch the context before the first keystroke.

local M = {}

function M.attach(client, buffer)
  local group = vim.api.nvim_create_augroup(('retrograph.cursor.%d'):format(buffer), {})
  local function send_position()
    if vim.api.nvim_get_current_buf() == buffer and vim.lsp.buf_is_attached(buffer, client.id) then
      client:notify('retrograph/cursor', vim.lsp.util.make_position_params(0, client.offset_encoding))
    end
  end
  -- `CursorMovedI` is not needed: in insert mode, completion requests carry the position.
  vim.api.nvim_create_autocmd({ 'BufEnter', 'CursorMoved' }, {
    group = group,
    buffer = buffer,
    callback = send_position,
  })
  vim.schedule(send_position)
end

return M
