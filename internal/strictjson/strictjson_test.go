package strictjson

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
)

type common struct {
	Subject string `json:"sub,omitempty"`
}

type claims struct {
	common
	Scope   *string         `json:"scope"`
	Actors  []claims        `json:"act"`
	Raw     json.RawMessage `json:"raw"`
	Extra   map[string]any  `json:"extra"`
	Skipped string          `json:"-"`
}

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func TestUnmarshal(t *testing.T) {
	a := common{"a"}
	for text, want := range map[string]claims{
		` { "s\u0075b" : "a" } `:                   {common: a},
		`{"sub":"a","SUB":"b","ſub":"c"}`:          {common: a},
		`{"Sub":"b","-":"b","Skipped":"b","":"b"}`: {},
		`{"sub":null,"scope":null,"act":null}`:     {},
		`{"scope":"","act":[ ]}`:                   {Scope: new(""), Actors: []claims{}},
		`{"act":[{"sub":"a"},{"SUB":"b"}]}`:        {Actors: []claims{{common: a}, {}}},
		`{"raw":{"a":1,"a":2},"x":{"a":1,"a":2}}`:  {Raw: json.RawMessage(`{"a":1,"a":2}`)},
		`{"extra":{"a":[1,{}],"A":null}}`:          {Extra: map[string]any{"a": []any{1.0, map[string]any{}}, "A": nil}},
		`{"x":"\\","y":"\",\"sub\":}]","sub":"a"}`: {common: a},
		`{"x":` + nested(9_000) + `,"sub":"a"}`:    {common: a},
	} {
		var got claims
		if err := Unmarshal([]byte(text), &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%.80s: got %+v, %v; want %+v", text, got, err, want)
		}
	}
}

func TestUnmarshalRefuses(t *testing.T) {
	for text, want := range map[string]string{
		`{"sub":"a","s\u0075b":"b"}`:      "twice",
		`{"sub":null,"sub":"b"}`:          "twice",
		`{"x":1,"x":1}`:                   "twice",
		"{\"x\xfe\":1,\"x\xff\":1}":       "twice",
		`{"act":[{"sub":"a","sub":"b"}]}`: "twice",
		`{"extra":{"a":null,"a":1}}`:      "twice",
		`{"extra":{"a":[{"b":1,"b":2}]}}`: "twice",
		`{"sub":1}`:                       "cannot unmarshal",
		`{"act":{}}`:                      "cannot unmarshal",
		`[]`:                              "cannot unmarshal",
		`{} {}`:                           "after top-level value",
		``:                                "unexpected end",
		`{"x":` + nested(10_000) + `}`:    "max depth",
	} {
		if err := Unmarshal([]byte(text), new(claims)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s: got %v, want %q", text, err, want)
		}
	}
}

func TestUnmarshalDepthLimit(t *testing.T) {
	around := func(depth int) []byte { return []byte(strings.Replace(nested(depth), "[]", "[1]", 1)) }
	if err := Unmarshal(around(maxDepth), new(any)); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	if err := Unmarshal(around(maxDepth+1), new(any)); !errors.Is(err, errTooDeep) {
		t.Errorf("past the limit: %v", err)
	}
}

func TestLookup(t *testing.T) {
	for text, want := range map[string]string{
		`{"b":[1, 2] , "ask":null}`:       `["null" "[1, 2]"] <nil>`,
		`{"x":1,"x":2,"X":{"b":1,"b":2}}`: `["" ""] <nil>`,
		`{"b":1,"\u0062":2}`:              `[] has the key "b" twice`,
		`{"B":1}`:                         `[] has a key that must be spelled exactly "b"`,
		`{"aſk":1}`:                       `[] has a key that must be spelled exactly "ask"`,
		`{"b\u0000x":1}`:                  `[] has a key that must be spelled exactly "b"`,
		`["b",1]`:                         `[] must be an object`,
	} {
		v, err := Parse([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		found, err := v.Lookup("ask", "b")
		if got := fmt.Sprintf("%q %v", found, err); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestValidUnicode(t *testing.T) {
	for text, want := range map[string]bool{
		`"é\ud83d\ude00\ufffd"`: true, `"\\ud83d"`: true,
		`"\ud83d"`: false, `"\ude00"`: false, `"\ud83d\u0061"`: false, "\"\xff\"": false,
	} {
		if got := Value(text).ValidUnicode(); got != want {
			t.Errorf("%s: got %v", text, got)
		}
	}
}

// hasDuplicate reads one value with json.Decoder, and reports whether any
// object in it repeats a name.
func hasDuplicate(d *json.Decoder) (found bool) {
	open, _ := d.Token()
	if _, ok := open.(json.Delim); !ok {
		return false
	}
	seen := map[json.Token]bool{}
	for d.More() {
		if open == json.Delim('{') {
			name, _ := d.Token()
			found = found || seen[name]
			seen[name] = true
		}
		found = hasDuplicate(d) || found
	}
	_, _ = d.Token()
	return found
}

// FuzzUnmarshal checks that Unmarshal agrees with encoding/json, except that it
// refuses exactly the documents with a repeated name.
func FuzzUnmarshal(f *testing.F) {
	for _, seed := range []string{
		` {"a" : [1, {"b":null}, [ ], { }], "A":"\"\\,:]}"} `, `{"a":1,"\u0061":2}`, `[{"a":{"":1,"":2}}]`,
		`"\ud83d\ude00\ud83d"`, `{"a":1}x`, `1e999`, nested(100),
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var got, want any
		err := Unmarshal(data, &got)
		switch {
		case errors.Is(err, errTooDeep):
			return
		case json.Unmarshal(data, &want) != nil:
			if err == nil {
				t.Fatal("accepted what encoding/json refuses")
			}
			return
		case hasDuplicate(json.NewDecoder(bytes.NewReader(data))):
			if !errors.Is(err, ErrDuplicate) {
				t.Fatalf("got %v, want ErrDuplicate", err)
			}
		case err != nil || !reflect.DeepEqual(got, want):
			t.Fatalf("got %v, %v; want %v", got, err, want)
		}
		v, _ := Parse(data)
		if v.ValidUnicode() && v.IsString() && v.Text() != want {
			t.Fatalf("Text is %q, want %q", v.Text(), want)
		}
		for _, member := range v.Members() {
			if !bytes.HasPrefix(data[member.Offset(data):], member) {
				t.Fatalf("%s is not at offset %d", member, member.Offset(data))
			}
		}
	})
}
