package redis

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/gooauthmcp/go-oauthmcp/storage"
)

// directoryKeys returns the keys of a collection, then the two that it needs of
// the tenant's other collection. All are in the tenant's hash slot.
//
//	{ISSUER:tenant:TENANT}:KIND:entries  hash: ID to the encoded entry
//	{ISSUER:tenant:TENANT}:KIND:names    hash: name to ID
//	{ISSUER:tenant:TENANT}:KIND:index    sorted by text: "INDEX:ID", and ":ID" for every entry
//	{ISSUER:tenant:TENANT}:KIND:links    sorted by text: "ID:OTHER" for each membership
func (s *Store) directoryKeys(in storage.Collection) []string {
	otherKind := storage.UserEntry
	if in.Kind == storage.UserEntry {
		otherKind = storage.GroupEntry
	}
	tenant := s.prefix + "{" + issuerID(in.Issuer) + ":tenant:" + in.Tenant + "}:"
	own, other := tenant+string(in.Kind), tenant+string(otherKind)
	return []string{own + ":entries", own + ":names", own + ":index", own + ":links", other + ":entries", other + ":links"}
}

// encodeEntry writes a line that scripts can read, "VERSION ID NAME INDEX...",
// and then the data.
func encodeEntry(e storage.Entry) string {
	header := append([]string{strconv.FormatInt(e.Version, 10), e.ID, e.Name}, e.Indexes...)
	return strings.Join(header, " ") + "\n" + string(e.Data)
}

func decodeEntries(encoded []string) ([]storage.Entry, error) {
	entries := make([]storage.Entry, len(encoded))
	for i, text := range encoded {
		line, data, found := strings.Cut(text, "\n")
		header := strings.Split(line, " ")
		version, err := strconv.ParseInt(header[0], 10, 64)
		if !found || len(header) < 3 || err != nil {
			return nil, errors.New("redis: a directory entry is damaged")
		}
		entries[i] = storage.Entry{Version: version, ID: header[1], Name: header[2], Indexes: header[3:], Data: []byte(data)}
	}
	return entries, nil
}

const luaDirectory = `
local entries, names, index, links, otherEntries, otherLinks = unpack(KEYS)
local id = ARGV[1]

local function header(entry)
	return string.match(entry, '^(%S+) %S+ (%S*)([^\n]*)')
end

local function storeEntry(entry)
	local _, name, values = header(entry)
	redis.call('HSET', entries, id, entry)
	redis.call('HSET', names, name, id)
	redis.call('ZADD', index, 0, ':' .. id)
	for value in string.gmatch(values, '%S+') do redis.call('ZADD', index, 0, value .. ':' .. id) end
end

local function removeEntry(entry)
	local _, name, values = header(entry)
	redis.call('HDEL', entries, id)
	redis.call('HDEL', names, name)
	redis.call('ZREM', index, ':' .. id)
	for value in string.gmatch(values, '%S+') do redis.call('ZREM', index, value .. ':' .. id) end
end

local function linked()
	local others = redis.call('ZRANGE', links, '[' .. id .. ':', '(' .. id .. ';', 'BYLEX')
	for i, link in ipairs(others) do others[i] = string.sub(link, #id + 2) end
	return others
end

local function unlink(other)
	redis.call('ZREM', links, id .. ':' .. other)
	redis.call('ZREM', otherLinks, other .. ':' .. id)
end

local function unlinkAll()
	for _, other in ipairs(linked()) do unlink(other) end
end

local function changeMembers(clear, remove, add)
	if clear == 'true' then unlinkAll() end
	for user in string.gmatch(remove, '%S+') do unlink(user) end
	for user in string.gmatch(add, '%S+') do
		if redis.call('HEXISTS', otherEntries, user) == 1 then
			redis.call('ZADD', links, 0, id .. ':' .. user)
			redis.call('ZADD', otherLinks, 0, user .. ':' .. id)
		end
	end
	return {}
end
`

func memberArgs(members storage.MemberChange) []string {
	return []string{strconv.FormatBool(members.Clear), strings.Join(members.Remove, " "), strings.Join(members.Add, " ")}
}

// An edit is a script in two forms. A write that adds no entry and no member may
// be taking someone's access away, so a server that is out of memory must run it.
type edit struct{ adding, other script }

func newEdit(body string) edit {
	return edit{adding: newScript(denyOOM, body), other: newScript(allowOOM, body)}
}

func (e edit) script(adds bool) script {
	if adds {
		return e.adding
	}
	return e.other
}

var putEntry = newEdit(luaDirectory + `
local entry, wanted = ARGV[2], ARGV[3]
local stored = redis.call('HGET', entries, id)
if not stored and wanted ~= '0' then return {'missing'} end
if stored and header(stored) ~= wanted then return {'conflict'} end
local _, name = header(entry)
if (redis.call('HGET', names, name) or id) ~= id then return {'name taken'} end
if stored then removeEntry(stored) end
storeEntry(entry)
return changeMembers(unpack(ARGV, 4))`)

// PutEntry implements [storage.Directory].
func (s *Store) PutEntry(ctx context.Context, in storage.Collection, e storage.Entry, members storage.MemberChange) error {
	if in.Kind != storage.GroupEntry {
		members = storage.MemberChange{}
	}
	args := []string{e.ID, encodeEntry(e), strconv.FormatInt(e.Version-1, 10)}
	sc := putEntry.script(e.Version == 1 || len(members.Add) > 0)
	return s.write(ctx, sc, s.directoryKeys(in), slices.Concat(args, memberArgs(members))...)
}

var getEntry = newScript(allowOOM, `return {redis.call('HGET', KEYS[1], ARGV[1]) or nil}`)

// GetEntry implements [storage.Directory].
func (s *Store) GetEntry(ctx context.Context, in storage.Collection, id string) (storage.Entry, error) {
	entries, err := s.readEntries(ctx, getEntry, s.directoryKeys(in)[:1], id)
	if err != nil {
		return storage.Entry{}, err
	}
	if len(entries) == 0 {
		return storage.Entry{}, storage.ErrNotFound
	}
	return entries[0], nil
}

func (s *Store) readEntries(ctx context.Context, sc script, keys []string, id string) ([]storage.Entry, error) {
	reply, err := s.read(ctx, sc, keys, id)
	if err != nil {
		return nil, err
	}
	return decodeEntries(reply)
}

var deleteEntry = newScript(allowOOM, luaDirectory+`
local stored = redis.call('HGET', entries, id)
if stored then
	removeEntry(stored)
	unlinkAll()
end
return {}`)

// DeleteEntry implements [storage.Directory].
func (s *Store) DeleteEntry(ctx context.Context, in storage.Collection, id string) error {
	return s.write(ctx, deleteEntry, s.directoryKeys(in), id)
}

// The page is found by rank, since LIMIT would walk past the offset one by one.
var listEntries = newScript(allowOOM, `
local entries, _, index = unpack(KEYS)
local value, offset, limit = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])
local total = redis.call('ZLEXCOUNT', index, '[' .. value .. ':', '(' .. value .. ';')
local reply, count = {tostring(total)}, math.min(limit, total - offset)
if count > 0 then
	local first = redis.call('ZLEXCOUNT', index, '-', '(' .. value .. ':') + offset
	for _, match in ipairs(redis.call('ZRANGE', index, first, first + count - 1)) do
		table.insert(reply, redis.call('HGET', entries, string.sub(match, #value + 2)))
	end
end
return reply`)

// ListEntries implements [storage.Directory].
func (s *Store) ListEntries(ctx context.Context, in storage.Collection, q storage.EntryQuery) (storage.EntryPage, error) {
	reply, err := s.read(ctx, listEntries, s.directoryKeys(in)[:3], q.Index, strconv.Itoa(q.Offset), strconv.Itoa(q.Limit))
	if err != nil {
		return storage.EntryPage{}, err
	}
	total, err := strconv.Atoi(reply[0])
	if err != nil {
		return storage.EntryPage{}, fmt.Errorf("redis: unexpected total: %w", err)
	}
	entries, err := decodeEntries(reply[1:])
	return storage.EntryPage{Entries: entries, Total: total}, err
}

var changeMembers = newEdit(luaDirectory + `
if redis.call('HEXISTS', entries, id) == 0 then return {'missing'} end
return changeMembers(unpack(ARGV, 2))`)

// ChangeMembers implements [storage.Directory].
func (s *Store) ChangeMembers(ctx context.Context, groups storage.Collection, id string, members storage.MemberChange) error {
	sc := changeMembers.script(len(members.Add) > 0)
	return s.write(ctx, sc, s.directoryKeys(groups), slices.Concat([]string{id}, memberArgs(members))...)
}

var listMembers = newScript(allowOOM, luaDirectory+`return linked()`)

// ListMembers implements [storage.Directory].
func (s *Store) ListMembers(ctx context.Context, groups storage.Collection, id string) ([]string, error) {
	return s.read(ctx, listMembers, s.directoryKeys(groups), id)
}

var listGroupsOf = newScript(allowOOM, luaDirectory+`
local groups = linked()
for i, group in ipairs(groups) do groups[i] = redis.call('HGET', otherEntries, group) end
return groups`)

// ListGroupsOf implements [storage.Directory].
func (s *Store) ListGroupsOf(ctx context.Context, users storage.Collection, id string) ([]storage.Entry, error) {
	return s.readEntries(ctx, listGroupsOf, s.directoryKeys(users), id)
}
