-- For wrk: sends a file's requests, each preceded by a line with its length, and stops at its end.
-- Arguments: the file, and optionally the milliseconds that a connection waits between requests.
local file

function init(arguments)
  file = assert(io.open(arguments[1]))
  local pause = tonumber(arguments[2])
  delay = pause and function() return pause end
end

function request()
  local length = file:read("*l")
  if not length then
    wrk.thread:stop()
    return "GET /healthz HTTP/1.1\r\nHost: shop\r\n\r\n"
  end
  return file:read(tonumber(length))
end

function done(summary, latency)
  local errors = summary.errors
  print(summary.requests, errors.status, errors.connect + errors.read + errors.write + errors.timeout,
    summary.duration, latency:percentile(50), latency:percentile(99), latency.max)
end
