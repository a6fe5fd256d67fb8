package project

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"
)

var jsonBlock = regexp.MustCompile("(?s)```json\n(.*?)```")

// A block is a whole value, or some members of an object.
func TestJSONInTheManualParses(t *testing.T) {
	blocks := 0
	for _, name := range manuals(t) {
		page := read(t, name)
		for _, at := range jsonBlock.FindAllStringSubmatchIndex(page, -1) {
			blocks++
			text, line := page[at[2]:at[3]], 1+strings.Count(page[:at[2]], "\n")
			err := json.Unmarshal([]byte(text), new(json.RawMessage))
			if err != nil && !json.Valid([]byte("{"+text+"}")) {
				t.Errorf("%s:%d is neither a JSON value nor members of an object: %v", name, line, err)
			}
		}
	}
	if blocks == 0 {
		t.Error("the manual shows no JSON")
	}
}
