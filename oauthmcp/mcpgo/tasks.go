package mcpgo

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/gooauthmcp/go-oauthmcp/internal/guard"
)

// tasks knows whose each task is, for as long as the SDK keeps it. One that it does not know is
// nobody's.
type tasks struct{ owners sync.Map }

// A taskOwner has a session only if anonymous, since nothing else tells such callers apart.
type taskOwner struct {
	guard.Owner
	session string
}

func newTaskOwner(ctx context.Context, session string) taskOwner {
	o := taskOwner{Owner: guard.OwnerOf(guard.FromContext(ctx))}
	if o.Subject == "" {
		o.session = session
	}
	return o
}

// callerOf is for the context of a hook.
func callerOf(ctx context.Context) taskOwner {
	if session := server.ClientSessionFromContext(ctx); session != nil {
		return newTaskOwner(ctx, session.SessionID())
	}
	return newTaskOwner(ctx, "")
}

func (t *tasks) add(ctx context.Context, task mcp.Task) {
	t.owners.Store(task.TaskId, callerOf(ctx))
	if task.TTL != nil && *task.TTL > 0 {
		time.AfterFunc(time.Duration(*task.TTL)*time.Millisecond, func() { t.owners.Delete(task.TaskId) })
	}
}

func (t *tasks) ownerOf(id string) (taskOwner, bool) {
	found, _ := t.owners.Load(id)
	owner, known := found.(taskOwner)
	return owner, known
}

// shows reports whether a caller may be told of a task without having named it.
func (t *tasks) shows(id string, caller taskOwner) bool {
	owner, known := t.ownerOf(id)
	return known && owner == caller && (owner.Subject != "" || owner.session != "")
}

// hideIfForeign clears the ID of someone else's task, so that the SDK answers as for one that does
// not exist. An anonymous task is for whoever holds its ID, who may have signed in since.
func (t *tasks) hideIfForeign(ctx context.Context, id *string) {
	caller := callerOf(ctx)
	owner, known := t.ownerOf(*id)
	if !known || (owner.Owner != caller.Owner && owner.Owner != guard.Owner{Resource: caller.Resource}) {
		*id = ""
	}
}

// keepOwnTasks makes one page of all that is left of a list, because a cursor is the ID of a task
// that may be someone else's.
func (h *handler) keepOwnTasks(ctx context.Context, list *mcp.ListTasksResult) {
	all := append([]mcp.Task{}, list.Tasks...)
	for list.NextCursor != "" {
		page := resultOf[mcp.ListTasksResult](h.call(ctx, mcp.MethodTasksList, params{Cursor: list.NextCursor}))
		all, list.NextCursor = append(all, page.Tasks...), page.NextCursor
	}
	caller := callerOf(ctx)
	list.Tasks = slices.DeleteFunc(all, func(task mcp.Task) bool { return !h.tasks.shows(task.TaskId, caller) })
}

// supportsTasks reports whether the server looks for a task when asked for one.
func (h *handler) supportsTasks(ctx context.Context) bool {
	failure, _ := h.call(ctx, mcp.MethodTasksGet, params{}).(mcp.JSONRPCError)
	return failure.Error.Code == mcp.INVALID_PARAMS
}

// watchTask cancels a task if the caller of the request that began it loses access.
func (h *handler) watchTask(request context.Context, id string) {
	detached := context.WithoutCancel(request)
	watched, stop := guard.Watch(detached, request)
	go func() {
		defer stop()
		// This waits for the task's end. After an error it may still be running, unwatched.
		_, completed := h.call(watched, mcp.MethodTasksResult, params{TaskID: id}).(mcp.JSONRPCResponse)
		if !completed {
			h.call(detached, mcp.MethodTasksCancel, params{TaskID: id})
		}
	}()
}
