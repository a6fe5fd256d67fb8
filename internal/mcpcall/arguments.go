package mcpcall

import (
	"errors"
	"fmt"

	"github.com/gooauthmcp/go-oauthmcp/internal/strictjson"
)

// A Parsed is a call as [Parse] has found it, with the part of the body that holds its arguments.
type Parsed struct {
	Call
	// arguments is params.arguments or, for a completion, params.context.
	arguments strictjson.Value
	// ambiguity is set if parsers could differ over which member that is. It matters only to a check.
	ambiguity error
}

// readParams returns the member of params that names what is called. In the same pass it keeps the
// one that holds the arguments.
func (p *Parsed) readParams(params strictjson.Value, nameKey, argumentsKey string) (strictjson.Value, error) {
	found, err := params.Lookup(nameKey, argumentsKey)
	if err != nil {
		p.ambiguity = fmt.Errorf("params %w", err)
		return member(params, "params", nameKey)
	}
	p.arguments = found[1]
	return found[0], nil
}

// Arguments returns the arguments of a tool or a prompt, which all parsers read alike, or an empty
// object. For a completion they are those that have been filled in so far. The error is safe to show.
func (p Parsed) Arguments() (strictjson.Value, error) {
	if p.ambiguity != nil {
		return nil, p.ambiguity
	}
	value := p.arguments
	if p.Method == completeMethod && !value.IsNull() {
		found, err := value.Lookup("arguments")
		if err != nil {
			return nil, fmt.Errorf("context %w", err)
		}
		value = found[0]
	}
	switch {
	case value.IsNull():
		return strictjson.Value("{}"), nil
	case !value.IsObject():
		return nil, errors.New("arguments must be an object")
	}
	return value, value.CheckInteroperable()
}
