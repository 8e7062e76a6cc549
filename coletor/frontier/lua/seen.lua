-- The seen set: 64-bit fingerprints in sets of integers, grown by linear hashing.
-- Redis packs such a set at 8 bytes a member only up to 512 members, and a bucket that has not
-- split yet holds twice the mean.
local MEAN_BUCKET_SIZE = 200

-- Lua numbers hold 15 decimal digits exactly.
local function low_digits(fingerprint) return math.abs(tonumber(string.sub(fingerprint, -15))) end

local function seen_shape()
  local buckets = math.floor(number('seen') / MEAN_BUCKET_SIZE) + 1
  local _, exponent = math.frexp(buckets)
  return buckets, 2 ^ (exponent - 1)
end

local function bucket_of(fingerprint)
  local buckets, round = seen_shape()
  local index = low_digits(fingerprint) % (2 * round)
  return keys.seen(index < buckets and index or index - round)
end

local function split_bucket()
  local buckets, round = seen_shape()
  local target = buckets - 1
  if target < round then round = round / 2 end
  local source, moved = keys.seen(target - round), {}
  for _, fingerprint in ipairs(redis.call('SMEMBERS', source)) do
    if low_digits(fingerprint) % (2 * round) == target then moved[#moved + 1] = fingerprint end
  end
  if #moved > 0 then
    redis.call('SADD', keys.seen(target), unpack(moved))
    redis.call('SREM', source, unpack(moved))
  end
end

local function is_seen(fingerprint)
  return redis.call('SISMEMBER', bucket_of(fingerprint), fingerprint) == 1
end

local function mark_seen(fingerprint)
  if redis.call('SADD', bucket_of(fingerprint), fingerprint) == 0 then return end
  count('seen', 1)
  if number('seen') % MEAN_BUCKET_SIZE == 0 then split_bucket() end
end
