package protoplan

import (
	"hash/maphash"
	"reflect"
	"sync"
	"weak"

	"google.golang.org/protobuf/encoding/protowire"
)

// A Memo decodes a series of API objects as their generated code does, but does not
// decode a field again whose bytes it has met lately. The objects therefore have parts
// in common, and no one may change them. The zero value is ready, for one goroutine.
type Memo struct {
	// Only a call of Unmarshal holds the table, so an idle Memo keeps nothing alive.
	table weak.Pointer[memoTable]
}

// A shorter field is quicker to decode than to look up, and a longer one is not kept.
const shortestKept, longestKept = 24, 8 << 10

type memoTable struct {
	// sightings keep a field that comes once from taking the place of one that repeats.
	sightings [1 << 13]uint32
	kept      [1 << 10]decoded
}

type decoded struct {
	member *member
	wire   string
	value  reflect.Value
}

var memoSeed = maphash.MakeSeed()

// Unmarshal is target.Unmarshal, for a pointer to a zero struct.
func (m *Memo) Unmarshal(message []byte, target Generated) error {
	table := m.table.Value()
	if table == nil {
		table = &memoTable{}
		m.table = weak.Make(table)
	}
	if v := reflect.ValueOf(target).Elem(); v.Kind() == reflect.Struct {
		if table.decode(membersOf(v.Type()), message, v) {
			return nil
		}
		v.SetZero()
	}
	return target.Unmarshal(message)
}

// decode hands the generated code all that lies between the members. It gives up on
// fields that are out of order, since a second mention would write into a shared part.
func (t *memoTable) decode(members []*member, message []byte, v reflect.Value) bool {
	generated := v.Addr().Interface().(Generated)
	plain, last := 0, protowire.Number(0) // where the bytes that are left to it start
	for start, end := 0, 0; start < len(message); start = end {
		number, count, size := runAt(message[start:])
		if number <= last {
			return false
		}
		last, end = number, start+size
		if size < shortestKept || int(number) >= len(members) || members[number] == nil {
			continue
		}
		if generated.Unmarshal(message[plain:start]) != nil || !t.decodeMember(members[number], message[start:end], count, v) {
			return false
		}
		plain = end
	}
	return generated.Unmarshal(message[plain:]) == nil
}

// runAt measures the fields of one number that b starts with. The number is 0 if there is none.
func runAt(b []byte) (number protowire.Number, count, size int) {
	for it, rest, ok := next(b); ok && (count == 0 || it.number == number); it, rest, ok = next(rest) {
		number, count, size = it.number, count+1, len(b)-len(rest)
	}
	return number, count, size
}

func (t *memoTable) decodeMember(m *member, run []byte, count int, parent reflect.Value) bool {
	v := parent.Field(m.index)
	if len(run) > longestKept {
		return t.decodeAnew(m, run, count, parent)
	}
	h := maphash.Bytes(memoSeed, run)
	kept, sighting := &t.kept[h%uint64(len(t.kept))], &t.sightings[h%uint64(len(t.sightings))]
	if kept.member == m && kept.wire == string(run) {
		v.Set(kept.value)
		return true
	}
	if !t.decodeAnew(m, run, count, parent) {
		return false
	}
	if *sighting == uint32(h>>32) {
		*kept = decoded{m, string(run), reflect.New(v.Type()).Elem()}
		kept.value.Set(v)
	}
	*sighting = uint32(h >> 32)
	return true
}

func (t *memoTable) decodeAnew(m *member, run []byte, count int, parent reflect.Value) bool {
	v, inner := parent.Field(m.index), m.inner()
	if inner == nil || (count > 1 && v.Kind() != reflect.Slice) {
		return parent.Addr().Interface().(Generated).Unmarshal(run) == nil
	}
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		v = v.Elem()
	case reflect.Slice:
		v.Grow(count)
		v.SetLen(count)
	default:
	}
	for i := range count {
		var it item
		it, run, _ = next(run) // runAt has read it
		target := v
		if v.Kind() == reflect.Slice {
			target = v.Index(i)
		}
		if !it.isBytes || !t.decode(inner, it.bytes, target) {
			return false
		}
	}
	return true
}

// A member is a field of a message that is more than a scalar.
type member struct {
	index int
	// inner gives the members of the message that it holds, or of each. It is nil for
	// none, and is a function because a message may hold its own kind.
	inner func() []*member
}

var knownMembers sync.Map // reflect.Type to []*member

// membersOf files a message's members by their numbers. It returns nil for any other type.
func membersOf(t reflect.Type) []*member {
	if known, ok := knownMembers.Load(t); ok {
		return known.([]*member)
	}
	var members []*member
	if t.Kind() == reflect.Struct && reflect.PointerTo(t).Implements(reflect.TypeFor[Generated]()) {
		for f := range t.Fields() {
			number, held := numberOf(f), f.Type
			switch held.Kind() {
			case reflect.Pointer, reflect.Slice:
				held = held.Elem()
			case reflect.Struct, reflect.Map:
			default:
				continue
			}
			if number > 0 && f.IsExported() {
				members = append(members, make([]*member, max(number+1-len(members), 0))...)
				members[number] = &member{f.Index[0], sync.OnceValue(func() []*member { return membersOf(held) })}
			}
		}
	}
	knownMembers.Store(t, members)
	return members
}
