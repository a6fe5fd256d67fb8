package scim

import "time"

const (
	maxBodySize  = 4 << 20
	maxBodyDepth = 16
	// Only a long list of members needs a body over smallBodySize.
	smallBodySize          = 256 << 10
	maxLargeBodies         = 8
	maxLargeBodiesOfTenant = 2
	maxLargeBodyTime       = 2 * time.Minute
	// maxObjectKeys is more than fit in maxAttributesSize.
	maxObjectKeys = 8192

	// maxAttributesSize leaves room in storage.MaxDataSize for the rest of a record.
	maxAttributesSize = 32 << 10
	// maxWorkingSize bounds the attributes in a request, and a resource between two
	// operations, of which the second may make room again.
	maxWorkingSize = 2 * maxAttributesSize
	// maxKeySize bounds userName, externalId and a group's displayName.
	maxKeySize = 512
	// maxEmails leaves two of an entry's 16 indexes for userName and externalId.
	maxEmails = 14
	// maxFormerSubjects bounds what a pending revocation remembers. Grants under
	// earlier ones are still reached by the user's id.
	maxFormerSubjects = 8

	maxOperations = 10_000
	// maxSteps bounds the operations of one PATCH that are not about members.
	maxSteps = 256
	// maxTargets bounds the values that one filtered operation may write to.
	maxTargets = 100

	maxFilterSize  = 2 << 10
	maxParentheses = 8
	maxPathsSize   = 16 << 10
	maxViewPaths   = 100

	defaultPageSize = 100
	maxPageSize     = 1000
	// maxPageDataSize ends a page early, though never one of defaultPageSize.
	maxPageDataSize = 8 << 20
	// scanSize is how many entries a list reads at a time.
	scanSize = 250
	// A search reads longScanSize instead, the most that a store gives, after a page
	// whose entries have at most smallEntrySize on average.
	longScanSize   = 1000
	smallEntrySize = 4 << 10
	// maxHeldAnswerSize is how much of an answer is written before any is sent.
	maxHeldAnswerSize = 1 << 20

	// maxAttempts bounds the retries after a version conflict. Each conflict means
	// that another request succeeded.
	maxAttempts = 64
)
