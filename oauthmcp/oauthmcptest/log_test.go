package oauthmcptest_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
)

// A loggingT keeps what is logged, and has failed if it is told so.
type loggingT struct {
	failureT
	failed bool
	log    string
}

func (*loggingT) Fatal(args ...any)                 { panic(fmt.Sprint(args...)) }
func (t *loggingT) Failed() bool                    { return t.failed }
func (t *loggingT) Logf(format string, args ...any) { t.log += fmt.Sprintf(format, args...) }

func TestOnlyAFailedTestShowsTheEndOfTheLog(t *testing.T) {
	for _, failed := range []bool{false, true} {
		test := &loggingT{failed: failed}
		t.Run(fmt.Sprint(failed), func(t *testing.T) {
			test.TB = t
			ts := oauthmcptest.NewServer(test, hostConfig(), echoCaller)
			for range 30 {
				ts.Token(oauthmcp.User{Subject: "alice"})
			}
			failureOf(func() { ts.Token(oauthmcp.User{Subject: "alice", Workspace: "sales"}) })
		})
		if strings.Contains(test.log, "needs Config.WorkspaceResolver") != failed || strings.Count(test.log, "level=") > 50 {
			t.Errorf("failed is %t, and the log is:\n%s", failed, test.log)
		}
	}
}
