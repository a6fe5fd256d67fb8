package bench

import (
	"bufio"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/internal/bench/netproxy"
	"github.com/gooauthmcp/go-oauthmcp/internal/tests/expect"
)

// A proxy is a delaying proxy in a process of its own. In the benchmark's process it would move
// data only while no caller is ready to run, where a network goes on regardless.
type proxy struct {
	address  string
	commands io.Writer
	replies  *bufio.Reader
}

// proxyTarget is the variable that turns the test program into a proxy.
const proxyTarget = "OAUTHMCP_BENCH_PROXY_TARGET"

func TestMain(m *testing.M) {
	if target := os.Getenv(proxyTarget); target == "" {
		m.Run()
	} else if err := serveProxy(target); err != nil {
		log.Fatal(err)
	}
}

// serveProxy prints its address, and then sets and repeats each round trip time that it reads.
func serveProxy(target string) error {
	network, err := netproxy.Start(target, netproxy.Link{})
	if err != nil {
		return err
	}
	fmt.Println(network.Addr())
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		roundTrip, err := time.ParseDuration(lines.Text())
		if err != nil {
			return err
		}
		network.SetLink(netproxy.Link{RoundTrip: roundTrip})
		fmt.Println(roundTrip)
	}
	return network.Close()
}

func startProxy(b *testing.B, target string) proxy {
	cmd := exec.Command(os.Args[0])
	cmd.Env, cmd.Stderr = append(os.Environ(), proxyTarget+"="+target, "GOMAXPROCS=1"), os.Stderr
	in, err := cmd.StdinPipe()
	expect.NoError(b, err)
	out, err := cmd.StdoutPipe()
	expect.NoError(b, err)
	expect.NoError(b, cmd.Start())
	b.Cleanup(func() {
		in.Close()
		expect.NoError(b, cmd.Wait())
	})
	p := proxy{commands: in, replies: bufio.NewReader(out)}
	_, err = fmt.Fscanln(p.replies, &p.address)
	expect.NoError(b, err)
	return p
}

func (p proxy) setRoundTrip(b *testing.B, roundTrip time.Duration) {
	_, err := fmt.Fprintln(p.commands, roundTrip)
	expect.NoError(b, err)
	_, err = p.replies.ReadString('\n')
	expect.NoError(b, err)
}
