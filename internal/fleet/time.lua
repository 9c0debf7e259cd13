#!lua flags=allow-oom
-- The fleet's time is the store's clock plus the skew in KEYS[1], in microseconds.
-- KEYS[2] has the latest time that a node has noted, to within a second, and
-- 1 if that node keeps running. All four are returned.
--
-- ARGV[1] is the time by the asking node's own clock, or 0. If either is more than
-- a second ahead, the store's clock was set back. If both are behind, the question
-- may just have been slow, so the node must say in ARGV[3] that it was not. Either
-- way the skew changes so that the fleet goes on from where it was.
-- ARGV[2] is the node's role.
local second = 1000000
local own, role, setForward = tonumber(ARGV[1]), ARGV[2], ARGV[3] == 'true'
local clock = redis.call('TIME')
local wall = clock[1] * second + clock[2]
local now = wall + (redis.call('GET', KEYS[1]) or 0)
local noted, notedByRunning = string.match(redis.call('GET', KEYS[2]) or '', '^(%d+) ([01])$')
noted, notedByRunning = tonumber(noted or 0), tonumber(notedByRunning or 0)

local known = math.max(own, noted)
if known - now > second or setForward and now - known > second then
  now = known
  redis.call('SET', KEYS[1], string.format('%d', now - wall))
end

local running = role == 'running' and 1 or 0
local changesRunning = role == 'running' and notedByRunning == 0 or role == 'exiting' and notedByRunning == 1
if own > 0 and role ~= 'reader' and (own - noted > second or changesRunning) then
  -- A command leaves a running node's note alone for as long as that node would take to renew it.
  if role ~= 'command' or notedByRunning == 0 or own - noted > 2 * second then
    noted, notedByRunning = known, running
    redis.call('SET', KEYS[2], string.format('%d %d', noted, notedByRunning))
  end
end
return {now, now - wall, noted, notedByRunning}
