// Package mistakes collects all that is wrong with a configuration, so that a host can correct
// it in one pass.
package mistakes

import (
	"errors"
	"fmt"
)

// A List has one error for each mistake. Its zero value is empty.
type List []error

// Add notes a mistake in a field.
func (l *List) Add(field, format string, args ...any) {
	*l = append(*l, fmt.Errorf("%s: %s", field, fmt.Sprintf(format, args...)))
}

// Check notes err, unless it is nil, as a mistake in a field.
func (l *List) Check(field string, err error) {
	if err != nil {
		l.Add(field, "%v", err)
	}
}

// Err returns one error with a line for each mistake, or nil.
func (l *List) Err() error {
	if len(*l) == 0 {
		return nil
	}
	return fmt.Errorf("oauthmcp: invalid configuration:\n%w", errors.Join(*l...))
}
