-- For wrk. Posts the file given after `--`, with a new serial number for each 7777777 in it, so no request repeats.
function init(arguments)
  pieces, serial = {}, tonumber(arguments[2])
  for piece in (io.open(arguments[1]):read("*a") .. "7777777"):gmatch("(.-)7777777") do
    table.insert(pieces, piece)
  end
  wrk.headers["Content-Type"] = "application/json"
end

function request()
  serial = serial + 1
  return wrk.format("POST", nil, nil, table.concat(pieces, tostring(serial)))
end

function done(summary, latency)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.status + errors.timeout
  print(summary.duration / 1e6 / summary.requests, latency:percentile(99) / 1e6, failed)
end
