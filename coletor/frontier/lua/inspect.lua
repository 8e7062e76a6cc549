-- What operators read and mend.

-- Returns the crawl's state. Its cost does not grow with the queue.
function ops.status()
  local reading, abandoned = unread_sources()
  return {
    format = redis.call('GET', keys.format) or FORMAT,
    state = state,
    arguments = hash_of(keys.arguments),
    seeds = seeds_waiting(),
    reading = reading,
    abandoned = #abandoned,
    workers = live_workers(),
    scheduled = redis.call('ZCARD', keys.due),
    hosts = redis.call('ZCARD', keys.ready),
    spent = spent_budget(),
  }
end

function ops.crawls() return redis.call('SMEMBERS', keys.crawls) end

-- Whether such an entry was ever admitted. Arguments: fingerprint.
function ops.has_seen(request) return is_seen(request.fingerprint) end

-- Arguments: first, count.
function ops.dead_letters(request)
  return redis.call('LRANGE', keys.dead, request.first, request.first + request.count - 1)
end

-- Queue the oldest dead letters again, with fresh attempts. A malformed seed has no entry,
-- so it moves to the end of the list. Arguments: count. Returns how many were queued.
function ops.retry_dead(request)
  local queued = 0
  for _, text in ipairs(redis.call('LPOP', keys.dead, request.count) or {}) do
    local letter = cjson.decode(text)
    if letter.payload then
      forgive(gate_named(letter.host))
      local entry = {admitted = now, attempts = 0, lapses = 0, payload = letter.payload}
      requeue('RPUSH', letter.host, letter.band, entry)
      try_host_at(letter.host, now)
      count('dead', -1)
      set('run_dead', math.max(number('run_dead') - 1, 0))
      queued = queued + 1
    else
      redis.call('RPUSH', keys.dead, text)
    end
  end
  return queued
end
