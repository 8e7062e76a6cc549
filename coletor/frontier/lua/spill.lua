-- Move the tails of long queues to the store and back. A worker does the writing and reading.
-- A stretch of entries becomes a stub only once its parcel is durable, and a stub becomes entries
-- again in one step, so every entry is always in exactly one place.
do
  local STEP_ENTRIES = 4000
  local STEP_BYTES = 1000000
  local STEP_QUEUES = 100
  local MIN_SHARE, MAX_SHARE = 4, 1000
  -- A job that is not done by then goes to another worker too.
  local JOB_MS = 5000
  -- A failover can bring a stub back, so its parcel is kept for a while.
  local LITTER_MS = 900000

  -- How many entries of one queue stay in Redis, or come back at a time.
  local function share_of(limit)
    local queues = math.max(redis.call('ZCARD', keys.ready), redis.call('ZCARD', keys.long), 1)
    return math.max(MIN_SHARE, math.min(math.floor(limit / 8 / queues), MAX_SHARE))
  end

  local function digest_of(entries) return redis.sha1hex(table.concat(entries, '\n')) end

  local function note_length(host, band, length)
    if length >= LONG_QUEUE then redis.call('ZADD', keys.long, length, band .. ' ' .. host)
    else redis.call('ZREM', keys.long, band .. ' ' .. host) end
  end

  -- Leases go on from the front, and so leave alone what is being written to the store.
  local function split(host, band, share)
    local front, queue = keys.front(host, band), keys.queue(host, band)
    local kept = redis.call('EXISTS', front) == 0 and share or 0
    if redis.call('LLEN', queue) < kept + LONG_QUEUE then return false end
    if kept > 0 then redis.call('RPUSH', front, unpack(redis.call('LPOP', queue, kept))) end
    set('has_fronts', '1')
    return true
  end

  -- Choose what to write, longest queues first. Arguments: limit (of entries in Redis), parcel.
  -- Returns stretches: host, band, entries and their digest.
  function ops.plan_spill(request)
    local stretches, room, bytes = {}, STEP_ENTRIES, 0
    if entries_in_redis() <= request.limit or now < number('spilling_until') then return {} end
    local share = share_of(request.limit)
    for _, name in ipairs(redis.call('ZREVRANGE', keys.long, 0, STEP_QUEUES - 1)) do
      if room < LONG_QUEUE or bytes > STEP_BYTES then break end
      local band, host = string.match(name, '^(%S+) (.*)$')
      if split(host, band, share) then
        local entries = redis.call('LRANGE', keys.queue(host, band), 0, room - 1)
        for _, text in ipairs(entries) do bytes = bytes + #text end
        stretches[#stretches + 1] =
          {host = host, band = band, entries = entries, digest = digest_of(entries)}
        room = room - #entries
      else
        note_length(host, band, 0)
      end
    end
    if #stretches > 0 then
      -- Litter until it is committed, in case its writer dies.
      redis.call('ZADD', keys.litter, now + LITTER_MS, request.parcel)
      set('spilling_until', now + JOB_MS)
    end
    return stretches
  end

  -- Replace with stubs the stretches that are unchanged. Returns how many entries left Redis.
  -- Arguments: parcel, stretches (host, band, digest, count, offset).
  function ops.spill(request)
    set('spilling_until', 0)
    if (tonumber(redis.call('ZSCORE', keys.litter, request.parcel)) or 0) <= now then return 0 end
    local spilled = 0
    for _, stretch in ipairs(request.stretches) do
      local host, band = stretch.host, stretch.band
      local queue = keys.queue(host, band)
      if digest_of(redis.call('LRANGE', queue, 0, stretch.count - 1)) == stretch.digest then
        redis.call('LTRIM', queue, stretch.count, -1)
        redis.call('RPUSH', keys.front(host, band),
          stub_text(request.parcel, stretch.offset, stretch.count))
        note_length(host, band, redis.call('LLEN', queue))
        spilled = spilled + stretch.count
      end
    end
    if spilled > 0 then
      redis.call('ZREM', keys.litter, request.parcel)
      redis.call('HSET', keys.parcels, request.parcel, spilled)
      count('spilled', spilled)
    end
    return spilled
  end

  local function read_want(want)
    local band, parcel, offset, size, host = string.match(want, '^(%S+) @(%S+) (%d+) (%d+) (.*)$')
    return host, band, parcel, tonumber(offset), tonumber(size)
  end

  -- Take on the reading of stubs that have reached the head of their queue. Arguments: limit.
  -- Returns reads (want, parcel, offset, count), and litter: parcels to remove.
  function ops.plan_unspill(request)
    local reads, room, share = {}, STEP_ENTRIES, share_of(request.limit)
    local wants = redis.call('ZRANGEBYSCORE', keys.wanted, 0, now, 'LIMIT', 0, STEP_QUEUES)
    for _, want in ipairs(wants) do
      if room <= 0 then break end
      local _, _, parcel, offset, size = read_want(want)
      redis.call('ZADD', keys.wanted, now + JOB_MS, want)
      size = math.min(size, share)
      reads[#reads + 1] = {want = want, parcel = parcel, offset = offset, count = size}
      room = room - size
    end
    local litter = redis.call('ZRANGEBYSCORE', keys.litter, 0, now, 'LIMIT', 0, STEP_QUEUES)
    return {reads = reads, litter = litter}
  end

  -- Put a stub's first entries in its place, if it is still there.
  -- Arguments: want, entries, next_offset.
  function ops.unspill(request)
    local host, band, parcel, offset, size = read_want(request.want)
    local front, entries = keys.front(host, band), request.entries
    redis.call('ZREM', keys.wanted, request.want)
    -- Entries that were given back may be ahead of it by now.
    local place = redis.call('LPOS', front, stub_text(parcel, offset, size), 'MAXLEN', MAX_SHARE)
    if not place then return end
    local ahead, backwards = redis.call('LPOP', front, place + 1), {}
    if size > #entries then
      backwards[1] = stub_text(parcel, request.next_offset, size - #entries)
    end
    for i = #entries, 1, -1 do backwards[#backwards + 1] = entries[i] end
    for i = place, 1, -1 do backwards[#backwards + 1] = ahead[i] end
    redis.call('LPUSH', front, unpack(backwards))
    count('spilled', -#entries)
    if redis.call('HINCRBY', keys.parcels, parcel, -#entries) == 0 then
      redis.call('HDEL', keys.parcels, parcel)
      redis.call('ZADD', keys.litter, now + LITTER_MS, parcel)
    end
    redis.call('ZADD', keys.ready, 'XX', 'LT', now, host)
  end

  -- Arguments: parcels, which have been removed from the store.
  function ops.forget_litter(request) redis.call('ZREM', keys.litter, unpack(request.parcels)) end
end
