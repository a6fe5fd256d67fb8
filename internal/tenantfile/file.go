// Package tenantfile decodes the tenants file, which is JSON that a person typed.
//
// It differs from strictjson.Unmarshal, which reads what other programs send and
// so must ignore unknown members. Here an unknown key is a typing mistake that
// could drop a restriction, and every mistake is reported at once, with its line
// and column. Package enterprise declares the keys and validates the values.
package tenantfile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/strictjson"
)

// A File collects the mistakes in one file. A path, such as tenants[0].id, names
// a value in it, and the empty path names the whole.
type File struct {
	name      string
	text      []byte
	offsets   map[string]int  // where each path's value begins
	undecoded map[string]bool // the paths whose values could not be decoded
	mistakes  []mistake
}

type mistake struct {
	offset      int
	path, cause string
}

// Decode fills a struct from data. A field's key is its "file" tag, and its type
// is string, bool, time.Time, time.Duration, or a slice, struct or pointer made of these. The
// caller then adds its own findings with [File.Reject], and checks [File.Err].
func Decode[T any](name string, data []byte, into *T) *File {
	f := &File{name: name, offsets: map[string]int{}, undecoded: map[string]bool{}}
	root, ok := f.parse(data)
	if ok {
		f.decode("", root, reflect.ValueOf(into).Elem())
	} else {
		f.undecoded[""] = true
	}
	return f
}

func (f *File) decode(path string, v strictjson.Value, dst reflect.Value) {
	f.offsets[path] = v.Offset(f.text)
	kind, isDate := dst.Kind(), dst.Type() == reflect.TypeFor[time.Time]()
	switch {
	case kind == reflect.Pointer:
		dst.Set(reflect.New(dst.Type().Elem()))
		f.decode(path, v, dst.Elem())
	case isDate && v.IsString():
		t, err := parseDate(trimmed(v))
		if err != nil {
			f.Reject(path, err.Error())
		}
		dst.Set(reflect.ValueOf(t))
	case isDate:
		f.rejectType(path, v, `a date in quotes, such as "2036-01-31"`)
	case dst.Type() == reflect.TypeFor[time.Duration]():
		f.decodeDuration(path, v, dst)
	case kind == reflect.String && v.IsString():
		dst.SetString(trimmed(v))
	case kind == reflect.Bool && (string(v) == "true" || string(v) == "false"):
		dst.SetBool(string(v) == "true")
	case kind == reflect.Slice && v.IsArray():
		elements := slices.Collect(v.Elements())
		dst.Set(reflect.MakeSlice(dst.Type(), len(elements), len(elements)))
		for i, element := range elements {
			f.decode(fmt.Sprintf("%s[%d]", path, i), element, dst.Index(i))
		}
	case kind == reflect.Struct && v.IsObject():
		f.decodeObject(path, v, dst)
	default:
		f.rejectType(path, v, wantByKind[kind])
	}
}

var (
	wantByKind = map[reflect.Kind]string{
		reflect.String: "a string in quotes", reflect.Bool: "true or false, without quotes",
		reflect.Slice: "a list in [ ]", reflect.Struct: "an object",
	}
	gotByFirstByte = map[byte]string{'{': "an object", '[': "a list", '"': "a string", 't': "true", 'f': "false", 'n': "null"}
)

func (f *File) rejectType(path string, v strictjson.Value, want string) {
	f.Reject(path, fmt.Sprintf("must be %s, not %s", want, cmp.Or(gotByFirstByte[v[0]], "a number")))
	f.undecoded[path] = true
}

func (f *File) decodeDuration(path string, v strictjson.Value, dst reflect.Value) {
	const want = `a length of time in quotes, such as "12h" or "30m"`
	if !v.IsString() {
		f.rejectType(path, v, want)
		return
	}
	d, err := time.ParseDuration(trimmed(v))
	if err != nil || d <= 0 {
		f.Reject(path, fmt.Sprintf("must be %s and above zero, not %.40q", want, trimmed(v)))
		return
	}
	dst.SetInt(int64(d))
}

func (f *File) decodeObject(path string, v strictjson.Value, dst reflect.Value) {
	fields := strictjson.Fields(dst, "file")
	seen := make(map[string]bool)
	for quoted, member := range v.Members() {
		key := trimmed(quoted)
		child := strings.TrimPrefix(path+"."+key, ".")
		field, known := fields[key]
		switch {
		case !known:
			keys := strings.Join(slices.Sorted(maps.Keys(fields)), ", ")
			f.add(quoted.Offset(f.text), path, fmt.Sprintf("unknown key %q; the keys here are %s", key, keys))
		case seen[key]:
			f.add(quoted.Offset(f.text), child, fmt.Sprintf("duplicate key %q; keep one", key))
		case !member.IsNull():
			f.decode(child, member, field)
		}
		seen[key] = true
	}
}

func (f *File) add(offset int, path, cause string) {
	f.mistakes = append(f.mistakes, mistake{offset, path, cause})
}

// Has reports whether the file gives path a value other than null.
func (f *File) Has(path string) bool {
	_, ok := f.offsets[path]
	return ok
}

// Reject records a mistake at path or, if that is absent, at the nearest value
// around it. It drops one that only follows from a value that was not decoded.
func (f *File) Reject(path, cause string) {
	for p := path; !f.undecoded[p]; p = p[:max(strings.LastIndexAny(p, ".["), 0)] {
		if offset, ok := f.offsets[p]; ok {
			f.add(offset, path, cause)
			return
		}
	}
}

// Err lists the mistakes in the order of the file, as a compiler would.
func (f *File) Err() error {
	slices.SortStableFunc(f.mistakes, func(a, b mistake) int { return a.offset - b.offset })
	var errs []error
	line, column, counted := 1, 1, 0
	for _, m := range f.mistakes {
		for _, r := range string(f.text[counted:m.offset]) {
			column++
			if r == '\n' {
				line, column = line+1, 1
			}
		}
		counted = m.offset
		if m.path != "" {
			m.cause = m.path + ": " + m.cause
		}
		errs = append(errs, fmt.Errorf("%s:%d:%d: %s", f.name, line, column, m.cause))
	}
	return errors.Join(errs...)
}
