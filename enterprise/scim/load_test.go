package scim_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/enterprise/scim"
	"github.com/gooauthmcp/go-oauthmcp/storage"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
)

// fill puts in place of "…" in frame as many items as fit in size bytes. An item
// may have a verb for its number.
func fill(frame, item string, size int) string {
	var list []byte
	for i := 0; ; i++ {
		next := item
		if strings.Contains(item, "%") {
			next = fmt.Sprintf(item, i)
		}
		if len(frame)+len(list)+len(next) > size {
			return strings.Replace(frame, "…", string(list[:len(list)-1]), 1)
		}
		list = append(append(list, next...), ',')
	}
}

const nestedObjects = `{"":{"":{"":{"":{"":{"":{"":{"":{"":{"":0}}}}}}}}}}`

// All that a request allocates bounds what it holds at once.
func TestNoBodyTakesMuchMemory(t *testing.T) {
	const most = 4 << 20
	limit := uint64(150_000_000)
	if build, _ := debug.ReadBuildInfo(); slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		limit *= 2 // the race detector makes sync.Pool drop what regexp would use again
	}
	user := func(member string) string { return `{"userName":"a",` + member + `}` }
	const members = `{"displayName":"g","members":[…]}`
	add := func(path, value string) string { return `{"op":"add","path":"` + path + `","value":` + value + `}` }
	for _, c := range []struct {
		method, target, frame, item string
		size, status                int
		cause                       string
	}{
		{"POST", "Users", user(`"x":[…]`), `{"":0}`, most, 413, "64 KiB"},
		{"POST", "Users", user(`"x":[…]`), nestedObjects, most, 413, "64 KiB"},
		{"POST", "Users", user(`"emails":[…]`), `""`, most, 413, "64 KiB"},
		{"POST", "Users", user(`"emails":[…]`), `""`, 64 << 10, 413, "32 KiB"},
		{"POST", "Users", user(`"title":"…"`), `<<<<<<<`, most, 413, "64 KiB"},
		{"PUT", "USER", user(`…`), `"%x":0`, most, 413, "8192 names"},
		{"PUT", "USER", user(`"x":{…}`), `"%x":0`, most, 413, "64 KiB"},
		{"PUT", "USER", user(`"groups":[…]`), `{"value":"%032x"}`, most, 200, ""},
		{"PATCH", "USER", patchOf(add("x", "[…]")), nestedObjects, most, 413, "64 KiB"},
		{"PATCH", "USER", patchOf("…"), `{"op":"add","value":{}}`, most, 413, "10000 operations"},
		{"PATCH", "USER", patchOf("…"), `{"op":"add","value":{"id":0,"meta":0,"groups":0}}`, most, 413, "10000 operations"},
		{"PATCH", "USER", patchOf(fill(add("x", "[…]"), `{"a":%d}`, 800), add("x.y", "[…]")), nestedObjects, 32 << 10, 413, "32 KiB"},
		{"POST", "Users", user(`"x":[…]`), strings.Repeat("[", 9000) + strings.Repeat("]", 9000), most, 400, "16 levels"},
		{"POST", "Users", user(`"…":0`), `\nAAAAAAA`, most, 413, "64 KiB"},
		{"POST", "Users", `{"active":false,"userName":"…"}`, `\nAAAAAAA`, most, 413, "64 KiB"},
		{"POST", "Users", `{"active":false,"userName":"…"}`, strings.Repeat("\xff", 99), most, 400, ""},
		{"PUT", "USER", `{"active":false,"…":0}`, strings.Repeat("\xff", 99), most, 400, ""},
		{"PATCH", "USER", patchOf(add("…", "0")), `\nAAAAAAA`, most, 400, ""},
		{"PATCH", "USER", patchOf(add("…", "0")), strings.Repeat("\xff", 99), most, 400, ""},
		{"PUT", "GROUP", members, `{"value":"%032x"}`, most, 200, ""},
		{"PUT", "GROUP", members, `{"value":"x"}`, most, 200, ""},
		{"PUT", "GROUP", members, fill(`{"value":"x",…}`, `"%X":0`, 32<<10), most, 200, ""},
		{"PATCH", "GROUP", patchOf(add("members", "[…]")), `{"value":"%032x","display":"A"}`, most, 204, ""},
		{"PATCH", "GROUP", patchOf(add("members", `[{"value":"x","y":[…]}]`)), nestedObjects, most, 204, ""},
	} {
		w := newWorld(t)
		target := strings.NewReplacer("USER", "Users/"+w.addUser("alice"), "GROUP", "Groups/"+w.create("Groups", `{"displayName":"g"}`)).Replace(c.target)
		body := fill(c.frame, c.item, c.size)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		a := w.do(c.method, target, body)
		runtime.ReadMemStats(&after)
		a.status(c.status)
		if c.cause != "" {
			a.refused(c.status, map[int]string{400: "invalidSyntax"}[c.status], c.cause)
		}
		allocated := after.TotalAlloc - before.TotalAlloc
		t.Logf("%3d MiB: %s %s %.90s", allocated>>20, c.method, c.target, strings.ToValidUTF8(body[:90], "?"))
		if allocated > limit {
			t.Errorf("%s allocated %d MiB", a.request, allocated>>20)
		}
	}
}

func TestAnAttributeCannotHaveTwoValuesUnderTwoNames(t *testing.T) {
	w := newWorld(t)
	user := "Users/" + w.addUser("alice")
	for _, other := range []string{`"active":%v`, `"` + userURN + `:active":%v`, `"` + userURN + `":{"active":%v}`} {
		attributes := `{"userName":"alice","active":false,` + fmt.Sprintf(other, true) + `}`
		w.do("PUT", user, attributes).refused(400, "invalidSyntax", "twice")
		w.patch(user, `{"op":"replace","value":`+attributes+`}`).refused(400, "invalidSyntax", "twice")
	}
	w.do("PUT", user, `{"userName":"alice","active":true,"`+userURN+`:active":true}`).status(200).has(`{"active":true}`)
}

// largeGroups gives every group the same many members, and fails once it has no lists left.
type largeGroups struct {
	*world
	members []string
	lists   int
}

func (d *largeGroups) ListMembers(context.Context, storage.Collection, string) ([]string, error) {
	d.lists--
	if d.lists < 0 {
		return nil, errDown
	}
	return slices.Clone(d.members), nil
}

func (w *world) useDirectory(d storage.Directory) {
	var err error
	w.handler, err = scim.NewHandler(scim.Config{Issuer: serverIssuer, BaseURL: baseURL, Tenants: w, Directory: d, Revoker: w, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) addLargeGroups(groups, members int) *largeGroups {
	d := &largeGroups{world: w, lists: groups}
	for i := range members {
		d.members = append(d.members, fmt.Sprintf("%032x", i))
	}
	for i := range groups {
		w.create("Groups", fmt.Sprintf(`{"displayName":"g%d"}`, i))
	}
	w.useDirectory(d)
	return d
}

// A heapWatcher is a response that keeps nothing, and notes the live heap at each write.
type heapWatcher struct {
	http.ResponseWriter
	written int
	peak    int64
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func (h *heapWatcher) Write(p []byte) (int, error) {
	h.written, h.peak = h.written+len(p), max(h.peak, liveHeap())
	return len(p), nil
}

func request(tenant, token, method, target string, body io.Reader) *http.Request {
	r := httptest.NewRequest(method, baseURL+tenant+"/"+target, body)
	r.Header.Set("Authorization", "Bearer "+token)
	return r
}

func TestMemoryDoesNotGrowWithAPage(t *testing.T) {
	w := newWorld(t)
	for i := range 40 {
		w.create("Users", fill(fmt.Sprintf(`{"userName":"u%d","x":[…]}`, i), nestedObjects, 32<<10))
	}
	w.addLargeGroups(15, 10_000)
	for target, size := range map[string]int{"Groups": 15 << 20, "Users": 1 << 20, filtered("Users", "active eq true"): 1 << 20} {
		before, watcher := liveHeap(), &heapWatcher{ResponseWriter: httptest.NewRecorder()}
		w.handler.ServeHTTP(watcher, request("acme", acmeToken, "GET", target, nil))
		if held := watcher.peak - before; watcher.written < size || held > 10<<20 {
			t.Errorf("%s: %d bytes were held for an answer of %d", target, held, watcher.written)
		}
	}
}

func TestAPageOfTheLargestResourcesIsShorter(t *testing.T) {
	const groups = 270
	w := newWorld(t)
	var all []string
	for i := range groups {
		all = append(all, w.create("Groups?attributes=id", fmt.Sprintf(`{"displayName":"g%d","x":1,"y":"%s"}`, i, strings.Repeat("y", 32_000))))
	}
	slices.Sort(all)
	for _, target := range []string{"Groups?", filtered("Groups", "x eq 1") + "&"} {
		target += "attributes=id&count=1000"
		first := w.get(target).has(`{"totalResults":270,"itemsPerPage":262}`)
		first.lists(all[:262]...)
		w.get(target + "&startIndex=263").lists(all[262:]...)
	}
}

func TestALongAnswerIsWholeOrBroken(t *testing.T) {
	w := newWorld(t)
	d := w.addLargeGroups(3, 10_000)
	groups := decode[struct {
		Resources []struct{ Members []struct{ Value string } }
	}](t, w.get("Groups").Body.Bytes()).Resources
	if len(groups) != 3 || len(groups[2].Members) != 10_000 || groups[2].Members[9_999].Value != d.members[9_999] {
		t.Errorf("the answer is not whole: it has %d groups", len(groups))
	}

	d.lists = 2
	defer func() {
		if err, _ := recover().(error); !errors.Is(err, http.ErrAbortHandler) {
			t.Errorf("an outage in the third group ended in %v, want an aborted response", err)
		}
	}()
	w.do("GET", "Groups", "")
}

func TestLargeBodiesShareABudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var tenants []enterprise.Tenant
		for _, id := range []string{"a", "b", "c", "d", "e"} {
			tenants = append(tenants, enterprise.Tenant{
				ID: id, SCIM: &enterprise.SCIM{TokenSHA256: []string{hashOf(id)}},
				IdentityProviders: []enterprise.IdentityProvider{{Issuer: "https://idp.example/" + id}},
			})
		}
		w := newWorld(t)
		var err error
		w.tenants, err = enterprise.Static(tenants...)
		if err != nil {
			t.Fatal(err)
		}
		padding := strings.Repeat(" ", 256<<10)
		post := func(tenant, body string) answer {
			return w.send(t.Context(), "Bearer "+tenant, "POST", tenant+"/Groups", body)
		}
		rest, finish := io.Pipe()
		stall := func(tenants ...string) {
			for _, tenant := range tenants {
				body := io.MultiReader(bytes.NewBufferString("{"+padding), rest)
				go w.handler.ServeHTTP(httptest.NewRecorder(), request(tenant, tenant, "POST", "Groups", body))
				synctest.Wait()
			}
		}

		stall("a", "a")
		refused := post("a", `{"displayName":"large"}`+padding)
		refused.refused(429, "", "2 for one tenant")
		if refused.Header().Get("Retry-After") == "" {
			t.Error("no Retry-After")
		}
		post("b", `{"displayName":"large"}`+padding).status(201)
		stall("b", "b", "c", "c", "d", "d")
		post("e", `{"displayName":"large"}`+padding).refused(429, "", "At most 8")
		post("a", `{"displayName":"small"}`).status(201)

		finish.CloseWithError(errDown)
		synctest.Wait()
		post("a", `{"displayName":"large"}`+padding).status(201)
	})
}

// A pipeListener accepts the connections that are sent to it.
type pipeListener chan net.Conn

func (l pipeListener) Addr() net.Addr { return &net.UnixAddr{} }
func (l pipeListener) Close() error   { close(l); return nil }
func (l pipeListener) Accept() (net.Conn, error) {
	conn, ok := <-l
	if !ok {
		return nil, net.ErrClosed
	}
	return conn, nil
}

func TestAStalledClientLosesItsPlaceAmongLargeBodies(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t)
		w.addLargeGroups(0, 1000).lists = 10
		listener, server := make(pipeListener), &http.Server{Handler: w.handler}
		go func() { _ = server.Serve(listener) }()
		defer server.Close()
		body := func(name string) string { return `{"displayName":"` + name + `"}` + strings.Repeat(" ", 300<<10) }
		stall := func(body string, missing int) net.Conn {
			client, conn := net.Pipe()
			listener <- conn
			fmt.Fprintf(client, "POST /scim/v2/acme/Groups HTTP/1.1\r\nHost: h\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%s",
				acmeToken, len(body)+missing, body)
			synctest.Wait()
			return client
		}

		stall(body("unread 1"), 0)
		stall(body("unread 2"), 0)
		time.Sleep(2 * time.Minute)
		w.do("POST", "Groups", body("next")).status(429)
		time.Sleep(6 * time.Second)
		w.do("POST", "Groups", body("next")).status(201)

		answer, _ := io.ReadAll(stall(body("unfinished"), 1))
		if !bytes.HasPrefix(answer, []byte("HTTP/1.1 408")) || !bytes.Contains(answer, []byte("within 2 minutes")) {
			t.Errorf("an unfinished body got %s", answer)
		}
	})
}

type listRecorder struct {
	*memory.Store
	queries []storage.EntryQuery
	lastIDs []string
}

func (d *listRecorder) ListEntries(ctx context.Context, in storage.Collection, q storage.EntryQuery) (storage.EntryPage, error) {
	page, err := d.Store.ListEntries(ctx, in, q)
	d.queries, d.lastIDs = append(d.queries, q), append(d.lastIDs, page.Entries[len(page.Entries)-1].ID)
	return page, err
}

// The memory store ignores After, as a store that was written without it does.
func TestAListSaysWhereItsLastPageEnded(t *testing.T) {
	w := newWorld(t)
	for i := range 600 {
		w.create("Users", fmt.Sprintf(`{"userName":"u%d","title":"x","externalId":"x"}`, i))
	}
	for filter, pages := range map[string]int{``: 3, `title eq "x"`: 2, `externalId eq "x"`: 2} {
		d := &listRecorder{Store: w.store}
		w.useDirectory(d)
		w.get(filtered("Users", filter) + "&count=1000&attributes=id").has(`{"totalResults":600,"itemsPerPage":600}`)
		if len(d.queries) != pages || d.queries[1].After != d.lastIDs[0] || d.queries[pages-1].After != d.lastIDs[pages-2] {
			t.Errorf("%s asked %+v", filter, d.queries)
		}
	}
}

func TestASearchReadsLongPagesOnlyOfSmallEntries(t *testing.T) {
	for size, want := range map[int]int{100: 1000, 5000: 250} {
		w := newWorld(t)
		for i := range 251 {
			w.create("Users", fmt.Sprintf(`{"userName":"u%d","title":"x","notes":%q}`, i, strings.Repeat("y", size)))
		}
		d := &listRecorder{Store: w.store}
		w.useDirectory(d)
		w.get(filtered("Users", `title eq "x"`) + "&count=0").has(`{"totalResults":251}`)
		if len(d.queries) != 2 || d.queries[0].Limit != 250 || d.queries[1].Limit != want {
			t.Errorf("a search of entries of %d bytes asked %+v, want a second page of %d", size, d.queries, want)
		}
	}
}
