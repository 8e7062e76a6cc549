-- What every operation shares: the clock, the caller and the crawl's state hash.
local crawl, session = ARGV[1], ARGV[2]
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local ops = {}

local function hash_of(key)
  local flat, fields = redis.call('HGETALL', key), {}
  for i = 1, #flat, 2 do fields[flat[i]] = flat[i + 1] end
  return fields
end

local state, changed = hash_of(keys.state), {}

-- Each field is parsed once: the counts are read several times for every link.
local numbers = {}

local function number(field)
  local value = numbers[field]
  if not value then
    value = tonumber(state[field]) or 0
    numbers[field] = value
  end
  return value
end

local function set(field, value) state[field], numbers[field], changed[field] = value, nil, true end

local function count(field, amount)
  local value = (numbers[field] or number(field)) + amount
  state[field], numbers[field], changed[field] = value, value, true
end

local function save_state()
  local flat = {}
  for field in pairs(changed) do
    flat[#flat + 1] = field
    flat[#flat + 1] = state[field]
  end
  if #flat > 0 then redis.call('HSET', keys.state, unpack(flat)) end
end

-- Tokens follow the clock, so they keep growing after a failover that lost the last ones.
local last_token
local function new_token()
  last_token = last_token or tonumber(redis.call('GET', keys.stamp)) or 0
  last_token = math.max(last_token + 1, now * 1000)
  return string.format('%d', last_token)
end

local function save_token()
  if last_token then redis.call('SET', keys.stamp, string.format('%d', last_token)) end
end

local function expiry_of(workers_key, worker)
  return tonumber(redis.call('ZSCORE', workers_key, worker)) or 0
end

local function is_live(workers_key, worker) return expiry_of(workers_key, worker) > now end

-- An overdue session still counts until another worker begins to take its entries back.
local in_session = expiry_of(keys.workers, session) > 0
