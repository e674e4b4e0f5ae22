-- Configures Neovim as the manual describes, then runs the scenario that $SCENARIO names.

if vim.env.PLUGIN then
  vim.opt.runtimepath:append(vim.env.PLUGIN)
end
vim.lsp.enable('retrograph')
for key, action in pairs({ ['<Tab>'] = 'accept', ['<C-Right>'] = 'accept_word', ['<C-Down>'] = 'accept_line' }) do
  vim.keymap.set('i', key, function()
    return require('retrograph')[action]() and '' or key
  end, { expr = true })
end
vim.keymap.set('i', '<M-\\>', function()
  require('retrograph').suggest()
end)

local TIMEOUT_MS = 60000
local send_keys, get_line = vim.api.nvim_input, vim.api.nvim_get_current_line

local messages = ''
vim.notify = function(message)
  messages = messages .. message .. '\n'
end

local function get_status()
  return require('retrograph').status()
end

local function get_ghost_text()
  local chunks = {}
  for _, mark in ipairs(vim.api.nvim_buf_get_extmarks(0, -1, 0, -1, { details = true })) do
    for _, chunk in ipairs(mark[4].virt_text or {}) do
      table.insert(chunks, chunk[1])
    end
  end
  return table.concat(chunks)
end

local function wait_for_match(get_value, pattern)
  local deadline = vim.uv.now() + TIMEOUT_MS
  while not tostring(get_value()):find(pattern) do
    assert(vim.uv.now() < deadline, ('expected %q, got %q\n%s'):format(pattern, tostring(get_value()), messages))
    coroutine.yield()
  end
end

local function wait_for_message(pattern)
  wait_for_match(function()
    return messages
  end, pattern)
end

local function leave_insert_mode()
  send_keys('<Esc>')
  wait_for_match(vim.fn.mode, '^n')
end

local function type_call_prefix()
  send_keys('5Godepot.st')
  wait_for_match(get_line, '^    depot%.st$')
  wait_for_match(get_ghost_text, '^ow_parcel.*%)$')
end

local function count_clients()
  return #vim.lsp.get_clients({ name = 'retrograph', _uninitialized = true })
end

local scenarios = {}

function scenarios.builtin_accept()
  vim.keymap.set('i', '<Tab>', function()
    return vim.lsp.inline_completion.get() and '' or '<Tab>'
  end, { expr = true })
  type_call_prefix()
  send_keys('<Tab>')
  wait_for_match(get_line, '%)$')
end

function scenarios.accept_partially()
  type_call_prefix()
  -- The displayed ghost text predates these two characters.
  send_keys('ow<C-Right>')
  wait_for_match(get_line, '^    depot%.stow_parcel$')
  wait_for_match(get_ghost_text, '^%(parcel')
  send_keys('<C-Right>')
  wait_for_match(get_line, '^    depot%.stow_parcel%($')
  wait_for_match(get_ghost_text, '^parcel.*%)$')
  send_keys('<C-Down>')
  wait_for_match(get_line, '%)$')
end

function scenarios.accept_multiple_lines()
  send_keys('6Gdd')
  type_call_prefix()
  send_keys('<M-\\>')
  wait_for_match(function()
    return vim.inspect(vim.api.nvim_buf_get_extmarks(0, -1, 0, -1, { details = true }))
  end, 'return parcel%.label')
  send_keys('<C-Down>')
  wait_for_match(get_line, '^    $')
  wait_for_match(get_ghost_text, '^return parcel%.label$')
  send_keys('<C-Down>')
  wait_for_match(get_line, 'label$')
end

function scenarios.commands()
  require('retrograph').configure({ confidence = 1, menu = 'always' })
  send_keys('5Godepot.st')
  wait_for_match(function()
    vim.cmd.Retrograph('explain')
    return messages
  end, 'no suggestion at road%.py:6')
  send_keys('<M-\\>')
  wait_for_match(get_ghost_text, '^ow_parcel.*%)$')
  send_keys('<Tab>')
  wait_for_match(get_line, '%)$')
  leave_insert_mode()
  assert(
    #vim.lsp.get_clients({ method = 'textDocument/completion' }) == 1,
    'textDocument/completion was not registered'
  )
  vim.cmd.write()

  vim.cmd.Retrograph('source')
  wait_for_match(function()
    return vim.fn.expand('%') .. ':' .. vim.fn.line('.')
  end, 'ship/%a+%.py:6$')
  wait_for_match(get_status, '^ready')
  vim.cmd.Retrograph('pause')
  wait_for_match(get_status, '^paused$')
  vim.cmd.Retrograph('explain')
  wait_for_message('retrograph: paused')

  vim.cmd.checkhealth('retrograph')
  wait_for_match(function()
    return table.concat(vim.api.nvim_buf_get_lines(0, 0, -1, false), '\n')
  end, 'OK Neovim supports ghost text.*OK retrograph %d.*WARNING [^\n]*: paused')
end

function scenarios.other_files()
  vim.g.c_syntax_for_h = true
  vim.cmd.edit('plain.c')
  vim.cmd.edit('/usr/include/ar.h')
  wait_for_match(get_status, '^ready')
  assert(vim.bo.filetype == 'c' and count_clients() == 1, 'a system header started a second server')
  assert(#vim.lsp.get_clients({ bufnr = vim.fn.bufnr('plain.c') }) == 0, 'the server attached to a C file')
  vim.cmd.edit('road.pyi')
  wait_for_match(get_status, '^ready')
  type_call_prefix()
  send_keys('<Tab>')
  wait_for_match(get_line, '%)$')
end

function scenarios.menu()
  assert(not vim.lsp.inline_completion, 'expected a Neovim without inline completion')
  vim.o.completeopt = 'menuone,noinsert'
  send_keys('5Godepot.st<C-x><C-o>')
  wait_for_match(function()
    return vim.tbl_get(vim.fn.complete_info(), 'items', 1, 'menu')
  end, 'ship/%a+%.py:6')
  send_keys('<C-y>')
  wait_for_match(get_line, '%)$')
end

local runner = coroutine.create(function()
  wait_for_match(get_status, '^ready')
  scenarios[vim.env.SCENARIO]()
  leave_insert_mode()
  vim.cmd('wall | qall')
end)

vim.uv.new_timer():start(
  0,
  50,
  vim.schedule_wrap(function()
    -- Timers also fire while the coroutine is blocked in a command.
    if coroutine.status(runner) ~= 'suspended' then
      return
    end
    local ok, error_message = coroutine.resume(runner)
    if not ok then
      io.stderr:write(debug.traceback(runner, error_message))
      vim.cmd.cquit()
    end
  end)
)
