-- Adds partial acceptance and a manual trigger to Neovim 0.12's inline completion.

local M = {}

--- Returns Neovim's private inline completion objects by buffer, or nil if that API has changed.
--- Neovim has no public function that sends a request.
function M.get_completors()
  local completor = vim.lsp.inline_completion and vim.tbl_get(vim.lsp._capability or {}, 'all', 'inline_completion')
  return completor and completor.request and completor.active
end

function M.request_completion(trigger_kind)
  local completor = (M.get_completors() or {})[vim.api.nvim_get_current_buf()]
  if completor then
    -- A pending automatic request would supersede this one.
    completor:reset_timer()
    completor:request(trigger_kind)
  end
end

--- Returns `item.insert_text` without the prefix that the user has typed since the item was displayed.
local function get_remaining_text(item, row, column)
  local start_row, start_column = item.range:to_extmark()
  if start_row ~= row or start_column > column then
    return ''
  end
  local typed_prefix = vim.api.nvim_get_current_line():sub(start_column + 1, column)
  return vim.startswith(item.insert_text, typed_prefix) and item.insert_text:sub(#typed_prefix + 1) or ''
end

local function insert_text(text, row, column)
  local lines = vim.split(text, '\n')
  vim.api.nvim_buf_set_text(0, row, column, row, column, lines)
  vim.api.nvim_win_set_cursor(0, { row + #lines, (#lines == 1 and column or 0) + #lines[#lines] })
end

--- Inserts the prefix of the ghost text that the first matching pattern selects.
--- Another server's ghost text is accepted in full.
function M.accept_prefix(...)
  local patterns = { ... }
  local function on_accept(item)
    local client = vim.lsp.get_client_by_id(item.client_id)
    if not client or client.name ~= 'retrograph' then
      return item
    end
    local row, column = unpack(vim.api.nvim_win_get_cursor(0))
    local text = get_remaining_text(item, row - 1, column):gsub('\r\n', '\n')
    local matches = vim.iter(patterns):map(function(pattern)
      return text:match(pattern)
    end)
    local prefix = matches:next()
    -- The server suggests nothing at the end of a complete line, so the cursor moves to the start of the next one.
    local line_break = text:match('^\n%s*', #prefix + 1)
    insert_text(prefix .. (line_break or ''), row - 1, column)
    -- Displays the remaining text without waiting for Neovim's debounce.
    M.request_completion(vim.lsp.protocol.InlineCompletionTriggerKind[line_break and 'Invoked' or 'Automatic'])
  end
  return vim.lsp.inline_completion ~= nil and vim.lsp.inline_completion.get({ on_accept = on_accept })
end

return M
