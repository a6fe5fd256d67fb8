package sqlite

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"testing"

	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
	"github.com/gooauthmcp/go-oauthmcp/storage"
)

const (
	childFileVar = "SQLITE_TEST_CHILD_FILE"
	childTurns   = 20
)

func TestMain(m *testing.M) {
	if path := os.Getenv(childFileVar); path != "" {
		if err := runChild(context.Background(), path); err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
		return
	}
	os.Exit(m.Run())
}

// runChild opens the file when told to, competes for a grant and a mark, and then
// waits, with the store open, to be killed.
func runChild(ctx context.Context, path string) error {
	fmt.Println("ready")
	if _, err := fmt.Scanln(); err != nil {
		return err
	}
	s, err := Open(ctx, path)
	if err != nil {
		return err
	}
	if err := s.CreateGrant(ctx, grant(1), nil); err != nil && !errors.Is(err, storage.ErrConflict) {
		return err
	}
	for won := 0; won < childTurns; {
		g, err := s.GetGrant(ctx, key(1))
		if err != nil {
			return err
		}
		g.Version++
		err = s.SwapGrant(ctx, g)
		if errors.Is(err, storage.ErrConflict) {
			continue
		}
		if err := errors.Join(err, s.RaiseMark(ctx, key(1), 1)); err != nil {
			return err
		}
		won++
	}
	fmt.Println("done")
	_, err = fmt.Scanln()
	return err
}

type child struct {
	cmd *exec.Cmd
	in  io.Writer
	out *bufio.Scanner
}

func startChild(t *testing.T, path string) child {
	self, err := os.Executable()
	expect.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), self)
	cmd.Env, cmd.Stderr = append(os.Environ(), childFileVar+"="+path), os.Stderr
	in, err := cmd.StdinPipe()
	expect.NoError(t, err)
	out, err := cmd.StdoutPipe()
	expect.NoError(t, err)
	expect.NoError(t, cmd.Start())
	c := child{cmd, in, bufio.NewScanner(out)}
	c.expect(t, "ready")
	return c
}

func (c child) expect(t *testing.T, want string) {
	t.Helper()
	c.out.Scan()
	if c.out.Text() != want {
		t.Fatalf("a process said %q, want %q", c.out.Text(), want)
	}
}

func TestProcessesShareANewFileAndLoseNothingWhenKilled(t *testing.T) {
	for range 3 {
		path := tempFile(t)
		children := make([]child, 4)
		for i := range children {
			children[i] = startChild(t, path)
		}
		for _, c := range children {
			_, err := fmt.Fprintln(c.in)
			expect.NoError(t, err)
		}
		for _, c := range children {
			c.expect(t, "done")
			expect.NoError(t, c.cmd.Process.Kill())
			if c.cmd.Wait() == nil {
				t.Fatal("a process ended before it was killed")
			}
		}

		s, want := openAt(t, path), int64(len(children)*childTurns)
		g, err := s.GetGrant(t.Context(), key(1))
		expect.NoError(t, err)
		marks, err := s.GetMarks(t.Context(), testIssuer, []string{key(1).ID})
		expect.NoError(t, err)
		if g.Version-1 != want || marks[0] != want {
			t.Errorf("%d swaps and %d raises were kept, want %d of each", g.Version-1, marks[0], want)
		}
	}
}
