-- Compare and set over groups of logs. It knows nothing of limits.
--
-- A log's version is its last 16 bytes, and "" if it does not exist. ARGV[1] is
-- "true" if a WAIT follows. ARGV[2] is "true" if the logs are short and few enough
-- to be read whole in one command. ARGV[3] describes the groups, whose keys are
-- in KEYS in the same order. It is packed, since each argument and each command
-- costs the server far more than the bytes in it.
--
-- A group whose versions all match has its actions carried out, and gives 1.
-- Any other gives each of its logs, as "+" and the new tail or "=" and the whole.
local call, decode, sub, keys = redis.call, struct.unpack, string.sub, KEYS
local confirm, short, groups = ARGV[1] == 'true', ARGV[2] == 'true', ARGV[3]

-- A group has its number of keys, and a reservation or "". Each key then has the
-- version expected, the length at that version, an action, and the action's data.
local groupFormat, keyFormat = '>I4Bc0', '>Bc0I4BI4c0'
local SET, APPEND, DELETE = 1, 2, 3
-- unpack takes only some thousands of values.
local mostSetArguments = 2000

local logs = short and call('MGET', unpack(keys))
local wrote, sets, setCount = false, {}, 0
-- These hold the group at hand, whose keys follow keys[before].
local before, versions, lengths, actions, data = 0, {}, {}, {}, {}

local function flushSets()
  call('MSET', unpack(sets, 1, setCount))
  wrote, setCount = true, 0
end

local function report(count, reservation)
  -- A log that ends in "!" is reserved. Taking all or none avoids deadlock.
  local reserve, newer = reservation ~= '', {}
  for i = 1, count do
    reserve = reserve and call('GETRANGE', keys[before + i], '-1', '-1') ~= '!'
  end
  for i = 1, count do
    local key, length = keys[before + i], lengths[i]
    if reserve and call('EXISTS', key) == 1 then
      call('APPEND', key, reservation)
    end
    if length > 0 and call('GETRANGE', key, length - 16, length - 1) == versions[i] then
      newer[i] = '+' .. call('GETRANGE', key, length, -1)
    elseif short and not reserve then
      newer[i] = '=' .. (logs[before + i] or '')
    else
      newer[i] = '=' .. (call('GET', key) or '')
    end
  end
  return newer
end

local results, resultCount, at = {}, 0, 1
while at <= #groups do
  local current, count, reservation = true
  count, reservation, at = decode(groupFormat, groups, at)
  for i = 1, count do
    versions[i], lengths[i], actions[i], data[i], at = decode(keyFormat, groups, at)
    if short then
      current = current and sub(logs[before + i] or '', -16) == versions[i]
    else
      current = current and call('GETRANGE', keys[before + i], '-16', '-1') == versions[i]
    end
  end
  for i = 1, current and count or 0 do
    local key, action = keys[before + i], actions[i]
    if action == SET then
      sets[setCount + 1], sets[setCount + 2] = key, data[i]
      setCount = setCount + 2
      if setCount == mostSetArguments then
        flushSets()
      end
    elseif action == APPEND then
      call('APPEND', key, data[i])
      wrote = true
    elseif action == DELETE then
      wrote = call('DEL', key) == 1 or wrote
    end
  end
  resultCount = resultCount + 1
  results[resultCount] = current and 1 or report(count, reservation)
  before = before + count
end
if setCount > 0 then
  flushSets()
end

-- WAIT covers what came before this connection's last write. An answer that
-- rests on another connection's write therefore needs one, which changes nothing.
if confirm and not wrote and call('APPEND', keys[1], '') == 0 then
  call('DEL', keys[1])
end
return results
