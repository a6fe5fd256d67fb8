// Package manual has what the manual's Go blocks take for granted. TestGoInTheManualCompiles
// appends one block at a time to this file.
package manual

import (
	"cmp"
	"context"
	"crypto"
	"crypto/rsa"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/mark3labs/mcp-go/server"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	goredis "github.com/redis/go-redis/v9"
	"golang.org/x/oauth2"

	"github.com/gooauthmcp/go-oauthmcp/cimd"
	"github.com/gooauthmcp/go-oauthmcp/enterprise"
	"github.com/gooauthmcp/go-oauthmcp/enterprise/scim"
	"github.com/gooauthmcp/go-oauthmcp/issuer"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/gosdk"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/mcpgo"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/oauthmcptest"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/telemetry"
	"github.com/gooauthmcp/go-oauthmcp/oauthmcp/upstream"
	"github.com/gooauthmcp/go-oauthmcp/storage"
	"github.com/gooauthmcp/go-oauthmcp/storage/memory"
	"github.com/gooauthmcp/go-oauthmcp/storage/postgres"
	"github.com/gooauthmcp/go-oauthmcp/storage/redis"
	"github.com/gooauthmcp/go-oauthmcp/storage/sqlite"
	"github.com/gooauthmcp/go-oauthmcp/storage/storagetest"
)

// Values of the library's types.
var (
	cfg                       oauthmcp.Config
	srv                       *oauthmcp.Server
	key, newKey               oauthmcp.Key
	login                     oauthmcp.Authenticator
	scopes                    []oauthmcp.Scope
	rules                     oauthmcp.Rules
	link                      oauthmcp.Link
	store                     *sqlite.Store
	oldStore, newStore, other storage.Store
	myClients                 storage.ClientStore
	tenant                    enterprise.Tenant
	resolver                  enterprise.TenantResolver
	ts                        *oauthmcptest.Server

	client *issuer.Client
	saved  issuer.SavedSession
	signIn = client.SignIn
	save   = client.OnSession
)

// Values of the standard library's and the MCP SDK's.
var (
	ctx context.Context
	err error
	t   *testing.T
	w   http.ResponseWriter
	r   *http.Request

	mux                                     *http.ServeMux
	httpServer                              *http.Server
	handler, mcpHandler, filesHandler, next http.Handler
	tools, mcpServer                        *mcp.Server
	rsaKey, previous                        *rsa.PrivateKey
	midnight                                time.Time
	gracePeriod                             time.Duration

	base, mcpURL, notesURL, archiveURL, oldIssuer, newIssuer string
	id, subject, secret, dashboardSecret, backupSecret       string
)

// The host's own program.
type (
	myLogin          struct{}
	readProjectInput struct{ Project string }

	// A row is any record of the host's.
	row struct {
		ID, UserID, CustomerID, ClientID, Name, Email, Issuer, Secret, Plan string
		Scopes, Features, RedirectURIs, SecretSHA256s                       []string
		Began, SignedInAt, PaidUntil                                        time.Time
		Expired, Confirmed                                                  bool
		HasAddOn                                                            func(string) bool
		AuthMethod, MembershipID                                            string
	}
	lookup func(context.Context, string) (row, error)
)

var (
	u, user, account, plan, old row

	db struct {
		OwnerOfKey, CustomerBySlug, SSO lookup
		TeamsOf                         func(context.Context, string) ([]row, error)
		IsMember                        func(ctx context.Context, subject, project string) (bool, error)
	}
	oldDB    struct{ LiveRefreshToken lookup }
	billing  struct{ Plan lookup }
	sessions struct {
		Get func(*http.Request) (*row, error)
	}
	accounts struct {
		FindOrCreate func(ctx context.Context, tenant, issuer, subject string) (string, error)
	}
	queue struct{ RetryIn func(time.Duration) }

	newMCPHandler func(*oauthmcp.Server) http.Handler
	newMyStore    func() storage.Store
	serverOf      func(tenant string) *mcp.Server
	show          func([]oauthmcp.Grant)
)
