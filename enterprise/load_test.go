package enterprise

import (
	_ "embed"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
)

//go:embed testdata/tenants.json
var sampleFile string

// sampleTenants is what sampleFile says.
func sampleTenants() []Tenant {
	return []Tenant{{
		ID:       "acme",
		Name:     `Acmé "Labs"`,
		Contract: Contract{Tier: "gold", ManagedAuthorization: true, Expires: time.Date(2036, 1, 31, 0, 0, 0, 0, time.UTC)},
		IdentityProviders: []IdentityProvider{{
			Issuer: "https://login.example/", Tenant: "org-1", JWKSURI: "https://login.example/keys?org=1",
			ClientID: "notes", GroupsClaim: "roles", AllowPublicClients: true, BackchannelLogout: true,
		}},
		Clients: []string{"https://assistant.example/client.json"},
		Access: []Rule{
			{Everyone: true, Scopes: []string{"notes:read"}},
			{Group: "Senior Editors", Scopes: []string{"notes:write"}, Entitlements: []string{"pro"}, Resources: []string{"https://mcp.example.com/mcp"}},
		},
		SCIM: &SCIM{TokenSHA256: []string{strings.Repeat("1", 64)}, MatchClaim: "email", MatchAttribute: "emails"},
	}, {
		ID:                "globex",
		IdentityProviders: []IdentityProvider{{Issuer: "https://login.example/", Tenant: "org-2"}},
	}}
}

func inUTF16(order binary.AppendByteOrder, text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

// saved has the ways in which editors save the same text.
func saved(text string) map[string]string {
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	return map[string]string{
		"plain":          text,
		"BOM":            "\uFEFF" + text,
		"CRLF":           crlf,
		"CR":             strings.ReplaceAll(text, "\n", "\r"),
		"UTF-16LE":       inUTF16(binary.LittleEndian, "\uFEFF"+crlf),
		"UTF-16BE":       inUTF16(binary.BigEndian, "\uFEFF"+text),
		"pasted indents": strings.ReplaceAll(text, "  ", "\u00A0\t"),
	}
}

func edited(old, replacement string) string { return strings.Replace(sampleFile, old, replacement, 1) }

func TestLoadIgnoresHowTheFileWasTyped(t *testing.T) {
	files := saved(sampleFile)
	files["stray spaces"] = regexp.MustCompile(`"([\w:/.?=-]+)"`).ReplaceAllString(sampleFile, "\" $1\u00A0\u200B\"")
	for _, date := range []string{
		"2036-01-31", "2036/1/31", "31 Jan 2036", "january 31,  2036", "2036-01-31 00:00", "2036-01-31t00:00:00z",
		"2036-01-31T00:00:00.000Z", "2036-01-30T19:00:00-05:00", "2036-01-31 01:00:00 +0100", "2036-01-31 00:00:00 UTC",
	} {
		files[date] = edited("2036-01-31T00:00:00Z", date)
	}
	for name, file := range files {
		got, err := parseTenants("t.json", []byte(file))
		if diff := cmp.Diff(sampleTenants(), got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestLoadNamesThePlaceAndTheCause(t *testing.T) {
	date := func(text string) string { return edited(`"2036-01-31T00:00:00Z"`, text) }
	const expires = "6:79: tenants[0].contract.expires: "
	for _, c := range [][2]string{
		{edited(`"groups_claim"`, `"group_claim"`), `13:11: tenants[0].identity_providers[0]: unknown key "group_claim"; the keys here are allow_public_clients,`},
		{edited(`"name"`, `"Name"`), `5:7: tenants[0]: unknown key "Name"`},
		{edited(`Labs\"",`, `Labs\"", "name ": null,`), `5:32: tenants[0].name: duplicate key "name"`},
		{edited(`true`, `"true"`), `6:62: tenants[0].contract.managed_authorization: must be true or false, without quotes, not a string`},
		{edited(`"acme"`, `1e999`), `4:13: tenants[0].id: must be a string in quotes, not a number`},
		{edited(`["notes:read"]`, `"notes:read"`), `20:39: tenants[0].access[0].scopes: must be a list`},
		{edited(`"notes:read"`, `null`), `20:40: tenants[0].access[0].scopes[0]: must be a string in quotes, not null`},
		{edited(`"id": "globex", `, ``), `29:5: tenants[1].id: is required`},
		{edited(`, "tenant": "org-2"`, ``), `29:58: tenants[1].identity_providers[0].issuer: tenant "globex" claims "https://login.example/", and so does tenant "acme"`},
		{date(`"01/02/2036"`), expires + `"01/02/2036" is ambiguous`},
		{date(`"1.2.36"`), expires + `"1.2.36" is ambiguous`},
		{date(`"2036-02-30"`), expires + `"2036-02-30" is not a date`},
		{date(`"2036-01-31 00:00:00 CST"`), expires + `"2036-01-31 00:00:00 CST" is not a date`},
		{date(`""`), expires + `"" is not a date`},
		{date(`"0001-01-01"`), expires + `"0001-01-01" would mean that the contract never ends`},
		{date(`2036`), expires + `must be a date in quotes`},
		{edited(`null }`, `null, }`), `29:120: invalid JSON: remove the comma`},
		{edited(`"acme"`, `“acme”`), `4:13: invalid JSON: use a straight double quote`},
		{edited(`"acme",`, `"acme"`), `5:7: invalid JSON: invalid character '"' after object key:value pair`},
		{"// Customers\n" + sampleFile, `1:1: invalid JSON: comments are not allowed`},
		{"```json\n" + sampleFile, "1:1: invalid JSON: remove the ``` lines"},
		{`{"tenants": [`, `1:14: invalid JSON: the file ends`},
		{`{"tenants": []}}`, `1:16: invalid JSON: invalid character '}'`},
		{`[]`, `1:1: must be an object, not a list`},
		{`{}`, `1:1: tenants: is required`},
		{" \n", `1:1: the file is empty`},
	} {
		for name, file := range saved(c[0]) {
			_, err := parseTenants("t.json", []byte(file))
			if got := fmt.Sprint(err); !strings.HasPrefix(got, "t.json:"+c[1]) || strings.Contains(got, "\n") {
				t.Errorf("%s: got %s\nwant only t.json:%s", name, got, c[1])
				break
			}
		}
	}

	for _, c := range [][2]string{
		{edited("é", "\xe9"), "5:19"},
		{"\uFEFF" + edited("é", "\xe9"), "5:19"},
		{inUTF16(binary.LittleEndian, sampleFile), "1:2"},
		{inUTF16(binary.BigEndian, sampleFile), "1:1"},
		{inUTF16(binary.BigEndian, "\uFEFF{}") + "\x00", "1:3"},
	} {
		_, err := parseTenants("t.json", []byte(c[0]))
		want := "t.json:" + c[1] + ": this is neither UTF-8 nor UTF-16 with a byte order mark; save the file as UTF-8"
		if fmt.Sprint(err) != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if _, err := LoadTenants("testdata/absent.json"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file: %v", err)
	}
}

func TestAllMistakesComeAtOnce(t *testing.T) {
	file := strings.NewReplacer(`"acme"`, `"a b"`, `"gold"`, `1`, `"clients"`, `"client"`, `"org-2"`, `"org-1"`).Replace(sampleFile)
	_, err := parseTenants("t.json", []byte(file))
	lines := regexp.MustCompile(`(?m)^t.json:\d+`).FindAllString(fmt.Sprint(err), -1)
	if diff := cmp.Diff([]string{"t.json:4", "t.json:6", "t.json:18", "t.json:29"}, lines); diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
	if _, err := Static(Tenant{}, Tenant{}); strings.Count(fmt.Sprint(err), "enterprise: ") != 4 {
		t.Errorf("want four mistakes, got %v", err)
	}
}

func FuzzLoadTenants(f *testing.F) {
	for _, file := range saved(sampleFile) {
		f.Add([]byte(file))
	}
	f.Add([]byte(`{"tenants":[{"id":1,"id":[{}],"scim":{},"access":[null]}]}`))
	placed := regexp.MustCompile(`^t\.json:\d+:\d+: \S`)
	f.Fuzz(func(t *testing.T, data []byte) {
		tenants, err := parseTenants("t.json", data)
		if err != nil {
			for line := range strings.Lines(err.Error()) {
				if !placed.MatchString(line) {
					t.Errorf("no place in %q", line)
				}
			}
		} else if _, err := Static(tenants...); err != nil {
			t.Errorf("Static refuses what was loaded: %v", err)
		}
	})
}
