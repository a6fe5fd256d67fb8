package grant

import "testing"

// Stores hold both for good. If the mark's ID changed, every spent token could make a second grant.
func TestWhatIsStoredOfAnOldTokenNeverChanges(t *testing.T) {
	const old OldToken = "an old refresh token"
	if got := old.markID(); got != "69cefe1021731408d902dbcc18ee8256" {
		t.Errorf("the mark's ID is %s", got)
	}
	if got := withoutSignature("eyjhbgc9.eyjqdgk0=.c2ln"); got != "eyjhbgc.eyjqdgk" {
		t.Errorf("a JWT's mark is made from %s", got)
	}
	if got := old.secret(42).GrantID().String(); got != "6e630ba1427fd0bcefe3ceb19e7d9e17" {
		t.Errorf("the grant's ID is %s", got)
	}
}
