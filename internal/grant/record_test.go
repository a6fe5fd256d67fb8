package grant

import (
	"bytes"
	"encoding/hex"
	"errors"
	"math"
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var unexported = cmp.AllowUnexported(Grant{}, Binding{}, firstUse{})

// fullGrant has a value of its own in every field that a record keeps.
func fullGrant() *Grant {
	g := &Grant{
		HostTenant: "T", Workspace: Workspace{ID: "w", Name: "W", Tenant: "wt", MembershipID: "wm"},
		Subject: "alice", Resource: "r", Scope: "a b", HostData: "\x00\xff",
		Client: Client{ID: "c", Name: "né", Kind: 2, Redirect: "u", MustAuthenticate: true, MayRefresh: true},
		Person: Person{
			Issuer: "i", Subject: "s", Tenant: "t", Organization: "o", Email: "e",
			Groups: []string{"g", "", "h"}, DirectoryMatch: "m", DirectoryID: "d", SessionID: "x",
			TenantProvider: "P", Unmanaged: true,
		},
		Upstream:  Upstream{Provider: "p", AccessToken: "A", TokenType: "B", RefreshToken: "R", ExpiresAt: -1, Lease: "l", LeaseEnds: 3, ConfirmedAt: 5},
		CreatedAt: 1, RefreshedAt: 128, ExpiresAt: math.MaxInt64, NotAfter: 4,
		generation: 7, usedGeneration: 6, firstUses: []firstUse{{5, 300}, {6, 301}},
	}
	g.Upstream.Scope, g.Upstream.InstanceURL = "S", "U"
	g.Link = Link{Issuer: "I", Account: "a", Name: "N", AskedScope: "K"}
	g.calledAt, g.Device, g.DeviceFlow = 9, "D", true
	g.Binding, g.Client.RequiresDPoP = Binding{Thumbprint: "J", lastUnbound: 2}, true
	g.Exchange = Exchange{Actor: "X", ParentID: "p"}
	g.OpenID = OpenID{Scope: "O", Nonce: "n", Profile: Profile{Name: "N", Email: "E", EmailVerified: true, SignedInAt: 10}}
	g.OldSignInAt = 8
	for kind := range g.Cutoffs {
		g.Cutoffs[kind] = 11 + int64(kind)
	}
	return g
}

// fullRecord is fullGrant, spelled out from the format. Stores hold such records, so it only ever grows.
const fullRecord = "0105616c696365" + "020172" + "0303612062" + "040200ff" +
	"050101" + "06028001" + "0709ffffffffffffffff7f" + "080104" + "090107" + "0a0106" + "0b0305ac02" + "0b0306ad02" +
	"0c0163" + "0d036ec3a9" + "0e0102" + "0f0175" + "1000" + "1100" +
	"120169" + "130173" + "140174" + "15016f" + "160165" + "170167" + "1700" + "170168" + "18016d" + "190164" +
	"1a0170" + "1b0141" + "1c0142" + "1d0152" + "1e0affffffffffffffffff01" + "1f016c" + "200103" +
	"21010b" + "22010c" + "23010d" + "24010e" + "25010f" + "260110" +
	"270105" + "280178" + "290111" +
	"2a0154" + "2b0177" + "2c0157" + "2d0150" + "2e00" + "2f0112" +
	"300113" + "310114" + "320115" + "330116" + "340117" + "350118" + "360119" + "37011a" +
	"38011b" + "39011c" + "3a011d" + "3b011e" + "3c011f" + "3d0120" + "3e0121" + "3f0122" +
	"400153" + "410155" + "420149" + "430161" + "44014e" + "45014b" + "460123" + "470124" +
	"4b0109" + "4c0144" +
	"4d014a" + "4e0102" + "4f00" + "5000" +
	"540158" + "550170" + "560125" +
	"5a014f" + "5b016e" + "5c014e" + "5d0145" + "5e010a" + "6400" +
	"670108" +
	"6a027774" + "6b02776d"

func TestRecordFormatIsStable(t *testing.T) {
	if got := hex.EncodeToString(fullGrant().encode()); got != fullRecord {
		t.Errorf("got  %s\nwant %s", got, fullRecord)
	}
}

func TestRecordRoundTrip(t *testing.T) {
	long := &Grant{HostData: string(bytes.Repeat([]byte{lastTag}, 20000))}
	for _, want := range []*Grant{{}, fullGrant(), long} {
		got, err := decode(want.encode())
		if diff := cmp.Diff(want, got, unexported); err != nil || diff != "" {
			t.Errorf("%v\n%s", err, diff)
		}
	}
}

// A new field fails this until it is in fullGrant, and then the round trip until it has a tag.
func TestFullGrantLeavesNoFieldOut(t *testing.T) {
	notKept := map[string]bool{".ID": true, ".version": true, ".stamp": true, ".newerFields": true, ".underOldKey": true, ".TenantAccessTTL": true}
	var walk func(path string, v reflect.Value)
	walk = func(path string, v reflect.Value) {
		switch {
		case notKept[path]:
		case v.Kind() == reflect.Struct:
			for i := range v.NumField() {
				walk(path+"."+v.Type().Field(i).Name, v.Field(i))
			}
		case v.Kind() == reflect.Array:
			for i := range v.Len() {
				walk(path+"[]", v.Index(i))
			}
		case v.IsZero():
			t.Errorf("fullGrant has no %s", path)
		}
	}
	walk("", reflect.ValueOf(*fullGrant()))
}

func TestFieldsOfANewerReleaseSurviveAnUpdate(t *testing.T) {
	newer := []byte{lastTag + 1, 2, 'h', 'i', lastTag + 1, 0, 255, 1, 1}
	for _, want := range []*Grant{{}, fullGrant()} {
		g, err := decode(append(want.encode(), newer...))
		if err != nil {
			t.Fatal(err)
		}
		g.generation++
		want.generation++
		if got := g.encode(); !bytes.Equal(got, append(want.encode(), newer...)) {
			t.Errorf("the record became %x", got)
		}
	}
}

func TestDamagedRecordsAreRefused(t *testing.T) {
	for name, c := range map[string]struct{ damaged, sound string }{
		"no length":              {"\x01", "\x01\x00"},
		"a short value":          {"\x01\x02a", "\x01\x01a"},
		"an endless length":      {"\x01\x80", "\x01\x00"},
		"a negative length":      {"\x01\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01a", "\x01\x01a"},
		"an empty number":        {"\x05\x00", "\x05\x01\x01"},
		"half a first use":       {"\x0b\x01\x02", "\x0b\x02\x02\x03"},
		"tags out of order":      {"\x02\x01a\x01\x01b", "\x01\x01b\x02\x01a"},
		"a repeated field":       {"\x01\x01a\x01\x01b", "\x17\x01a\x17\x01b"},
		"the last field twice":   {"\x26\x01\x01\x26\x01\x01", "\x26\x01\x01"},
		"tag zero":               {"\x00\x00", ""},
		"a short newer field":    {"\xf0\x02a", "\xf0\x01a"},
		"a field behind a newer": {"\xf0\x00\x21\x01\x01", "\x21\x01\x01\xf0\x00"},
	} {
		if _, err := decode([]byte(c.damaged)); !errors.Is(err, errDamaged) {
			t.Errorf("%s: got %v, want errDamaged", name, err)
		}
		if _, err := decode([]byte(c.sound)); err != nil {
			t.Errorf("%s, mended: %v", name, err)
		}
	}
}

func FuzzRecord(f *testing.F) {
	f.Add(fullGrant().encode(), "alice", int64(1))
	f.Add(append(fullGrant().encode(), lastTag+1, 1, 'x'), "", int64(-1))
	f.Fuzz(func(t *testing.T, record []byte, text string, number int64) {
		g, err := decode(record)
		if err != nil {
			return
		}
		if !bytes.HasSuffix(record, []byte(g.newerFields)) {
			t.Fatalf("%x is not the end of the record", g.newerFields)
		}
		g.HostData, g.Person.Groups = text, append(g.Person.Groups, text)
		g.NotAfter, g.firstUses = number, append(g.firstUses, firstUse{number, -number})
		again, err := decode(g.encode())
		if err != nil || !reflect.DeepEqual(g, again) {
			t.Fatalf("%v\n%s", err, cmp.Diff(g, again, unexported))
		}
	})
}
