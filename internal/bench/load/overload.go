package main

import (
	"fmt"
	"net/http"
	"slices"
	"time"
)

func overload(r *run) error {
	s, err := r.startFarFromStore()
	if err != nil {
		return err
	}
	customers, err := s.signInAll(r.size(workers))
	if err != nil {
		return err
	}
	peak := capacity(customers, r.period()/2)
	got := offerCalls(customers, peak*5/2, 2*r.period())

	served, shed := got.with(http.StatusOK), got.with(http.StatusServiceUnavailable)
	goodput := float64(len(served)) / got.total.Seconds()
	restIsShed := len(served)+len(shed) == len(got.answers) && !slices.ContainsFunc(shed, func(a answer) bool { return !a.retryAfter })
	r.report("Signed-in calls at 2.5 times capacity",
		fmt.Sprintf("%.0f%% of %d a second; answers %s; 99%% of the 503s within %v, and of the 200s within %v",
			100*goodput/float64(peak), peak, got.statuses(), percentile(shed, 99), percentile(served, 99)),
		"80% of peak goodput; the rest get a quick 503 with `Retry-After`",
		goodput >= 0.8*float64(peak) && restIsShed && percentile(shed, 99) < 100*time.Millisecond)
	return nil
}

func manyStreams(r *run) error {
	s, err := r.startFarFromStore()
	if err != nil {
		return err
	}
	c, err := s.signIn("alice")
	if err != nil {
		return err
	}
	streams := r.size(5000)
	cut, err := r.openStreams([]*customer{c}, streams)
	if err != nil {
		return err
	}
	before := s.network.Requests()
	time.Sleep(2 * r.period())
	// A check reads the grant and its cutoffs. The store has a little work of its own too.
	perTTL := float64(s.network.Requests()-before) / (2 * r.period().Seconds() / entitlementTTL.Seconds())
	r.report(fmt.Sprintf("%d streams of one grant", streams),
		fmt.Sprintf("%.1f round trips to the store per `EntitlementTTL`; %d cut", perTTL, cut.Load()),
		"one check, of two reads; none cut", perTTL < 4 && cut.Load() == 0)
	return nil
}
