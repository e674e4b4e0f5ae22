-- Stores the latest `retrograph/status` notification of each server.

local M = {}

local status_by_client_id = {}

function M.set_status(client_id, status)
  status_by_client_id[client_id] = status
  vim.api.nvim_exec_autocmds('User', { pattern = 'RetrographStatus', modeline = false, data = status })
  vim.cmd.redrawstatus()
end

function M.get_status(client_id)
  return status_by_client_id[client_id] or { state = 'loading', message = 'starting' }
end

function M.format_status(client_id)
  local status = M.get_status(client_id)
  if status.percent then
    return ('%s %d%%'):format(status.state, status.percent)
  end
  return status.state == 'ready' and ('ready (%s)'):format(status.device) or status.state
end

return M
