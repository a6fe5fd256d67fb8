package grant

import "testing"

func TestSubjectsDoNotCollide(t *testing.T) {
	seen := map[string]bool{}
	for _, p := range [][3]string{
		{"a", "https://b.example", "c"},
		{"a:https://b.example#", "https://b.example", "c"},
		{"a", "https://b.example", ":https://b.example#c"},
		{"a", "https://b.example/c", ""},
		{"a", "https://b.example", "/c"},
	} {
		subject := Person{Tenant: p[0], Issuer: p[1], Subject: p[2]}.OwnSubject()
		if seen[subject] {
			t.Errorf("%q is the subject of two people", subject)
		}
		seen[subject] = true
	}
}
