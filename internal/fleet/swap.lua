-- Compare and set over logs. It knows nothing of limits.
--
-- A log's version is its last 16 bytes, and "" if it does not exist.
-- ARGV[1] is a reservation, or "". Then come five arguments for each key: the
-- version expected, the length at that version, an action, data, and a time to
-- live in milliseconds or "".
--
-- If every version matches, the actions are carried out and 1 is returned.
-- Otherwise each log is returned, as "+" and its new tail or as "=" and the whole.
local stale = false
for i, key in ipairs(KEYS) do
  if redis.call('GETRANGE', key, '-16', '-1') ~= ARGV[5 * i - 3] then
    stale = true
    break
  end
end

if not stale then
  for i, key in ipairs(KEYS) do
    local action, data, ttl = ARGV[5 * i - 1], ARGV[5 * i], ARGV[5 * i + 1]
    if action == 'set' and ttl ~= '' then
      redis.call('SET', key, data, 'PX', ttl)
    elseif action == 'set' then
      redis.call('SET', key, data)
    elseif action == 'append' then
      redis.call('APPEND', key, data)
      if ttl ~= '' then redis.call('PEXPIRE', key, ttl) end
    elseif action == 'delete' then
      redis.call('DEL', key)
    end
  end
  return 1
end

-- A log that ends in "!" is reserved. Taking all or none avoids deadlock.
local reserve = ARGV[1] ~= ''
for _, key in ipairs(KEYS) do
  reserve = reserve and redis.call('GETRANGE', key, '-1', '-1') ~= '!'
end

local logs = {}
for i, key in ipairs(KEYS) do
  if reserve and redis.call('EXISTS', key) == 1 then
    redis.call('APPEND', key, ARGV[1])
  end
  local version, length = ARGV[5 * i - 3], tonumber(ARGV[5 * i - 2])
  if length > 0 and redis.call('GETRANGE', key, length - 16, length - 1) == version then
    logs[i] = '+' .. redis.call('GETRANGE', key, length, -1)
  else
    logs[i] = '=' .. (redis.call('GET', key) or '')
  end
end
return logs
