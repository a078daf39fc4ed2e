std = "lua51"
max_line_length = 120
read_globals = { "redis", "struct", "KEYS", "ARGV" }
files["loadtest/bench"] = { globals = { "wrk", "init", "request", "done", "delay" } }
