package weborigin

import (
	"net/url"
	"testing"
)

func TestOnlyAFewRedirectsWithinTheOriginAreFollowed(t *testing.T) {
	from := &url.URL{Scheme: "https", Host: "idp.example", Path: "/a"}
	for location, want := range map[string]bool{
		"/b": true, "b?v=2": true, "https://IDP.example:443/b": true,
		"http://idp.example/b": false, "http://idp.example:443/b": false, "https://idp.example:8443/b": false,
		"//www.idp.example/b": false, "https://idp.example@other.example/b": false, "https://user@idp.example/b": false,
	} {
		to, err := from.Parse(location)
		if err != nil {
			t.Fatal(err)
		}
		if got := MayFollow(from, to, maxRedirects); got != want || MayFollow(from, to, maxRedirects+1) {
			t.Errorf("%s: got %t", location, got)
		}
	}
}
