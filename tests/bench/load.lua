-- For wrk with one thread. Arguments: CONNECTIONS SECONDS LIMIT FIRST_KEY KEYS LEAD_IN FILE...
-- Sends the files in turn, with a key in place of the run of '#', for SECONDS or LIMIT requests.
-- It then waits for every answer, where wrk alone would abandon some, so the counts are exact.
-- After LEAD_IN requests, if any, it prints a line, waits for one, and starts its clock afresh.

local ffi = require "ffi"
ffi.cdef [[
    typedef struct { long seconds, nanoseconds; } moment;
    int clock_gettime(int clock, moment *time);
    int getpid(void);
    int kill(int pid, int signal);
]]
local CLOCK_MONOTONIC, SIGINT = 1, 2

local moment = ffi.new("moment")
local function now()
    ffi.C.clock_gettime(CLOCK_MONOTONIC, moment)
    return tonumber(moment.seconds) + tonumber(moment.nanoseconds) / 1e9
end

local busy, seconds, limit, first_key, keys, lead_in, start, worker
local templates = {}
sent, elapsed = 0, 0 -- global, for done()

function setup(thread)
    worker = thread
end

function init(args)
    busy, seconds, limit = tonumber(args[1]), tonumber(args[2]), tonumber(args[3])
    first_key, keys, lead_in = tonumber(args[4]), tonumber(args[5]), tonumber(args[6])
    for i = 7, #args do
        local text = assert(io.open(args[i], "rb")):read("*a")
        local from, to = text:find("#+")
        table.insert(templates, { text:sub(1, (from or 0) - 1), to and text:sub(to + 1) })
    end
end

local function format(number)
    local before, after = unpack(templates[number % #templates + 1])
    return after and before .. string.format("%012d", first_key + number) .. after or before
end

-- A server ignores an empty line, so the connection falls silent.
local function rest()
    busy = busy - 1
    if busy == 0 then
        elapsed = now() - start
        wrk.thread:stop()
        ffi.C.kill(ffi.C.getpid(), SIGINT)
    end
    return "\r\n"
end

local inspected = false
function request()
    if not inspected then -- wrk parses the first request and does not send it
        inspected = true
        return format(0)
    end
    if not start and sent == lead_in then
        if lead_in > 0 then
            print("paused")
            io.stdout:flush()
            io.read()
        end
        start = now()
    end
    if sent >= limit or start and now() - start >= seconds then
        return rest()
    end
    sent = sent + 1
    return format((sent - 1) % keys)
end

function done(summary)
    local errors = summary.errors
    print(string.format(
        '{"sent": %d, "requests": %d, "seconds": %f, "bytes": %.0f, "refused": %d, "broken": %d}',
        worker:get("sent"), summary.requests, worker:get("elapsed"), summary.bytes, errors.status,
        errors.connect + errors.read + errors.write))
end
