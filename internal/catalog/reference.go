package catalog

import "math/rand/v2"

// referenceAlphabet has no vowels, so it spells no words, and nothing that reads as 0 or 1.
const referenceAlphabet = "23456789BCDFGHJKMNPQRSTVWXZ"

// Referenced is [From] for a failure that is about to be both reported and answered. Unless it has a
// Reference, it returns a copy with a new one: a cached refusal is shared by many requests.
func Referenced(err error) *Error {
	failure := From(err)
	if failure.Reference != "" {
		return failure
	}
	var reference [8]byte
	for i := range reference {
		reference[i] = referenceAlphabet[rand.IntN(len(referenceAlphabet))] // a reference is no secret
	}
	own := *failure
	own.Reference = string(reference[:])
	return &own
}

// DescriptionWithReference is [Error.Description] for an answer that has no other place for the
// reference.
func (e *Error) DescriptionWithReference() string {
	return e.Description() + " (reference " + e.Reference + ")"
}
