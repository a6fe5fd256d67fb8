package oauthclient

import (
	"fmt"
	"strings"
)

// CheckOneLine refuses what a client's ID or secret picks up from the file that it is read from.
// Its error never quotes the value.
func CheckOneLine(value string) error {
	for _, stray := range []string{"\n", "\r", "\ufeff"} {
		if strings.Contains(value, stray) {
			return fmt.Errorf("has the character %+q, as if read from a file; remove it", stray)
		}
	}
	return nil
}
