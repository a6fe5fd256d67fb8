package tenantfile

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"time"
)

// dayLayouts are the ways to write a day that can be read in only one way.
var dayLayouts = []string{
	"2006-1-2", "2006/1/2", "2006.1.2",
	"2 Jan 2006", "2 January 2006", "2-Jan-2006", "Jan 2, 2006", "January 2, 2006",
}

var (
	// timeOfDay captures hours and minutes, seconds, and the offset's hours and
	// minutes. It takes no zone name but UTC, since a name such as CST has several offsets.
	timeOfDay    = regexp.MustCompile(`[T ](\d\d?:\d\d)(:[\d.,]+)? ?(?:Z|UTC|([+-]\d\d)(?::?(\d\d))?)?$`)
	yearNotFirst = regexp.MustCompile(`^\d{1,2}[-/. ]+\d{1,2}[-/. ]+\d{2,4}\b`)
)

// parseDate reads a day with an optional time, which is in UTC unless it has an offset.
func parseDate(text string) (time.Time, error) {
	day, clock := strings.ToUpper(strings.Join(strings.Fields(text), " ")), "00:00:00Z"
	if m := timeOfDay.FindStringSubmatch(day); m != nil {
		day = strings.TrimSuffix(day, m[0])
		clock = m[1] + cmp.Or(m[2], ":00") + cmp.Or(m[3], "+00") + ":" + cmp.Or(m[4], "00")
	}
	for _, layout := range dayLayouts {
		t, err := time.Parse(layout+" 15:04:05Z07:00", day+" "+clock)
		if err != nil {
			continue
		}
		if t.IsZero() {
			return t, fmt.Errorf("%q would mean that the contract never ends; if that is meant, leave the key out", text)
		}
		return t.UTC(), nil
	}
	const fix = `write the year first, as in "2036-01-31" or "2036-01-31T18:00:00Z"`
	if yearNotFirst.MatchString(text) {
		return time.Time{}, fmt.Errorf("%q is ambiguous, since countries put the day and the month in different orders; %s", text, fix)
	}
	return time.Time{}, fmt.Errorf("%q is not a date; %s", text, fix)
}
