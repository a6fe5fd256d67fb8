//go:build linux

package bench

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/pgtest"
	"github.com/gooauthmcp/go-oauthmcp/storage/sqlite"
)

// BenchmarkCopyStore runs the command itself, since SQLite's memory is not on Go's heap. It fails
// unless the peak is about the same for ten times the grants. It needs about 3 GB of disk.
func BenchmarkCopyStore(b *testing.B) {
	expect.Env(b, "OAUTHMCP_TEST_POSTGRES")
	command := filepath.Join(b.TempDir(), "oauthmcp")
	build := exec.Command("go", "build", "-buildvcs=false", "-o", command, "./oauthmcp/cmd/oauthmcp")
	build.Dir = filepath.Join("..", "..")
	if out, err := build.CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	_, live := recordGrants(b, size(1000, 40))

	var peaks []float64
	for _, total := range []int{size(100_000, 200), size(1_000_000, 2000)} {
		b.Run(strconv.Itoa(total), func(b *testing.B) {
			path := filepath.Join(b.TempDir(), "source.db")
			expect.NoError(b, loadSQLite(b, scatter(live, total)).(*sqlite.Store).Backup(b.Context(), path))
			to := pgtest.NewSchema(b)
			var peak float64
			for b.Loop() {
				peak = max(peak, peakMemory(b, exec.Command(command, "copy-store", "sqlite:"+path, to.URL)))
				b.StopTimer()
				if copied := to.Strings("SELECT count(*)::text FROM oauthmcp_grants")[0]; copied != strconv.Itoa(total) {
					b.Fatalf("%s grants were copied, want %d", copied, total)
				}
				to.Exec("DROP TABLE " + strings.Join(to.Strings("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"), ", "))
				b.StartTimer()
			}
			b.ReportMetric(peak, "peak-MiB")
			peaks = append(peaks, peak)
		})
	}
	if len(peaks) == 2 && !testing.Short() && peaks[1] > 1.25*peaks[0] {
		b.Errorf("the peak grew from %.0f to %.0f MiB", peaks[0], peaks[1])
	}
}

var highWaterMark = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// peakMemory runs cmd, and returns its largest resident set. It reads that from /proc while the
// program runs, because getrusage would count what this process had when it forked.
func peakMemory(b *testing.B, cmd *exec.Cmd) (mebibytes float64) {
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	expect.NoError(b, cmd.Start())
	done := make(chan error, 1)
	go func() { done <- cmd.Wait() }()
	for {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid)) // it may have ended
		if match := highWaterMark.FindSubmatch(status); match != nil {
			kibibytes, err := strconv.ParseFloat(string(match[1]), 64)
			expect.NoError(b, err)
			mebibytes = kibibytes / 1024
		}
		select {
		case err := <-done:
			if err != nil {
				b.Fatalf("%v\n%s", err, &output)
			}
			return mebibytes
		case <-time.After(20 * time.Millisecond):
		}
	}
}
