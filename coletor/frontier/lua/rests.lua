-- The whole policy of resting a host for longer than its delay, and of giving it up.
local MAX_BACKOFF_MS = 300000
local MAX_SLOWDOWN_REST_MS = 30000
local SLOWDOWN_MARGIN_MS = 250
local TRIES_FOR_AN_UNKNOWN_HOST = 3

local function this_run() return state.id .. ':' .. state.run end

local function rest(gate, duration)
  gate.rest_until = math.max(gate.rest_until, gate.last + math.ceil(duration))
end

-- A host that answers much more slowly than it used to is struggling.
local function slowdown_rest(gate, latency)
  local usual, recent = gate.usual_latency or latency, gate.recent_latency or latency
  recent = (recent + latency) / 2
  usual = usual + (latency - usual) * (latency < usual and 0.3 or 0.02)
  gate.usual_latency, gate.recent_latency = math.floor(usual), math.floor(recent)
  if recent < 2 * usual + SLOWDOWN_MARGIN_MS then return 0 end
  return math.min(recent - usual, MAX_SLOWDOWN_REST_MS)
end

local function forget_failures(gate)
  gate.failures, gate.failing_since, gate.failed_for, gate.unreachable = 0, nil, nil, nil
end

local function note_answer(gate, holder, report, delay)
  gate.answered, gate.origin = true, report.origin or gate.origin
  -- An answer to a request sent before the last failure does not show a recovery.
  if holder.since >= (gate.failed_at or 0) then forget_failures(gate) end
  if delay > 0 and report.latency then rest(gate, delay + slowdown_rest(gate, report.latency)) end
end

local function note_failure(gate, holder, report, delay, politeness)
  if now - gate.rest_until > politeness.patience then forget_failures(gate) end
  -- Requests that fail together count once.
  if gate.failures == 0 or holder.since >= gate.failed_at then
    gate.failures, gate.failed_at = gate.failures + 1, now
  end
  gate.failing_since, gate.failed_for = gate.failing_since or now, this_run()
  gate.reason = report.trouble
  gate.answered = gate.answered or report.latency ~= nil
  gate.unreachable = report.unreachable and not gate.answered
  local steps = math.min(gate.failures, gate.unreachable and TRIES_FOR_AN_UNKNOWN_HOST or 30)
  local backoff = politeness.backoff * 2 ^ (steps - 1)
  rest(gate, delay + math.min(backoff, politeness.patience / 4, MAX_BACKOFF_MS))
  if report.retry_after then
    rest(gate, report.retry_after + 1)
    gate.asked_until = math.max(gate.asked_until or 0, gate.last + report.retry_after + 1)
  end
end

-- Returns why this crawl stops waiting for the host, or nothing.
local function reason_to_give_up(gate, policy, patience)
  local limit = ' COLETOR_HOST_PATIENCE_SECONDS (' .. patience / 1000 .. ')'
  if (gate.crawl_delay or 0) > math.max(patience, policy.delay) and gate_terms(gate) > now then
    return 'robots.txt has a Crawl-delay of ' .. gate.crawl_delay / 1000 .. ' s, more than' .. limit
  end
  if gate.rest_until <= now then return nil end
  if (gate.asked_until or 0) - now > patience then
    return gate.reason .. '; the host asks for a longer wait than' .. limit
  end
  if gate.failed_for ~= this_run() then return nil end
  if gate.unreachable and gate.failures >= TRIES_FOR_AN_UNKNOWN_HOST then return gate.reason end
  if gate.failed_at - gate.failing_since >= patience then
    return gate.reason .. '; the host made no progress within' .. limit
  end
end

-- The operator says that the host has healed. A wait that the host asked for still holds.
local function forgive(gate)
  forget_failures(gate)
  gate.rest_until = math.min(gate.rest_until, gate.asked_until or 0)
end
