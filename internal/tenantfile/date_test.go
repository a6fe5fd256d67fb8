package tenantfile

import (
	"testing"
	"time"
)

func TestEveryDayGoesWithEveryTimeOfDay(t *testing.T) {
	midnight := time.Date(2036, time.October, 2, 0, 0, 0, 0, time.UTC)
	times := map[string]time.Duration{"": 0}
	for clock, sinceMidnight := range map[string]time.Duration{
		"T18:30:15": 18*time.Hour + 30*time.Minute + 15*time.Second, "T18:30": 18*time.Hour + 30*time.Minute,
		" 09:00:00.5": 9*time.Hour + time.Second/2, " 9:00": 9 * time.Hour,
	} {
		for zone, offset := range map[string]time.Duration{
			"": 0, "Z": 0, " Z": 0, " UTC": 0, "-05": -5 * time.Hour,
			"+05:30": 330 * time.Minute, "-0530": -330 * time.Minute, " -00:30": -30 * time.Minute, " +0530": 330 * time.Minute,
		} {
			times[clock+zone] = sinceMidnight - offset
		}
	}
	for _, day := range []string{
		"2036-10-02", "2036/10/2", "2036.10.02", "2 Oct 2036", "02 October 2036", "2-Oct-2036", "Oct 2, 2036", "October 2, 2036",
	} {
		for clock, sinceMidnight := range times {
			got, err := parseDate(day + clock)
			if want := midnight.Add(sinceMidnight); err != nil || !got.Equal(want) {
				t.Errorf("%s%s: got %v, %v; want %v", day, clock, got, err, want)
			}
		}
	}
}

func TestUnclearTimesAreRefused(t *testing.T) {
	for _, clock := range []string{"T", " 18", " 6:30 PM", " 24:00", " 18:30:", " 18:30.5", " 18:30 CET", " 18:30+1", " 18:30 UTC+01", "+01:00"} {
		if got, err := parseDate("2036-10-02" + clock); err == nil {
			t.Errorf("%q: got %v", clock, got)
		}
	}
}
