-- What workers say about themselves, and what the scaler keeps in Redis.
local MAX_DECISIONS = 200
local MAX_HISTORY = 720

local function node_of(worker) return redis.call('HGET', keys.report(worker), 'node') end

local function is_told_to_drain()
  if redis.call('EXISTS', keys.draining) == 0 then return false end
  return redis.call('HEXISTS', keys.draining, node_of(session) or '') == 1
end

-- Arguments: node, slots, cpu (used since the last report), politeness, and optionally sla.
function ops.report(request)
  local key = keys.report(session)
  redis.call('HSET', key, 'node', request.node, 'slots', request.slots)
  redis.call('HSETNX', key, 'since', now)
  redis.call('HINCRBY', key, 'cpu', request.cpu)
  redis.call('PEXPIRE', key, REPORT_MEMORY_MS)
  redis.call('SET', keys.politeness, cjson.encode(request.politeness))
  if request.sla and redis.call('EXISTS', keys.leader) == 0 then set('sla', request.sla) end
end

-- Anyone may push to the seed key, so a seed's wait counts from when it is first noticed here.
local function notice_seeds()
  local cohorts, unnoticed = cohorts_at(keys.seed_cohorts), seeds_waiting()
  for _, cohort in ipairs(cohorts) do unnoticed = unnoticed - cohort[3] end
  if unnoticed > 0 then join_cohort(keys.seed_cohorts, now, unnoticed) end
  while unnoticed < 0 do
    local gone = math.min(-unnoticed, cohorts[1][3])
    leave_cohort(keys.seed_cohorts, cohorts[1][1], gone)
    unnoticed = unnoticed + gone
  end
end

-- Become or remain the crawl's one scaler. Arguments: duration, sla. Returns who leads.
function ops.lead(request)
  local leader = redis.call('GET', keys.leader)
  if leader and leader ~= session then return leader end
  redis.call('SET', keys.leader, session, 'PX', request.duration)
  set('sla', request.sla)
  notice_seeds()
  ops.return_lapsed()
  return session
end

-- These do nothing, and return false, unless the caller leads.
local function leading(operation)
  return function(request)
    if redis.call('GET', keys.leader) ~= session then return false end
    operation(request)
    return true
  end
end

ops.resign = leading(function() redis.call('DEL', keys.leader) end)

-- Arguments: node.
ops.drain_node = leading(function(request)
  redis.call('HSETNX', keys.draining, request.node, now)
end)

-- The node has ended, so its entries need not wait for their leases to lapse. Arguments: node.
ops.forget_node = leading(function(request)
  redis.call('HDEL', keys.draining, request.node)
  for _, worker in ipairs(redis.call('ZRANGE', keys.workers, 0, -1)) do
    if node_of(worker) == request.node then redis.call('ZADD', keys.workers, 0, worker) end
  end
end)

-- Arguments, all JSON text: report, moment, and optionally decision.
ops.record_cycle = leading(function(request)
  redis.call('SET', keys.scaler, request.report)
  redis.call('LPUSH', keys.history, request.moment)
  redis.call('LTRIM', keys.history, 0, MAX_HISTORY - 1)
  if request.decision then
    redis.call('LPUSH', keys.decisions, request.decision)
    redis.call('LTRIM', keys.decisions, 0, MAX_DECISIONS - 1)
  end
end)

-- Arguments: name, and text unless the note is to be removed.
ops.write_provider_note = leading(function(request)
  if request.text then redis.call('HSET', keys.provider, request.name, request.text)
  else redis.call('HDEL', keys.provider, request.name) end
end)

function ops.provider_notes() return hash_of(keys.provider) end

function ops.decisions() return redis.call('LRANGE', keys.decisions, 0, -1) end

function ops.history() return redis.call('LRANGE', keys.history, 0, -1) end
