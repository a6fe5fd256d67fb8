package scim

const (
	maxBodySize  = 4 << 20
	maxBodyDepth = 16

	// maxAttributesSize leaves room in storage.MaxDataSize for the rest of a record.
	maxAttributesSize = 32 << 10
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

	// maxAttempts bounds the retries after a version conflict. Each conflict means
	// that another request succeeded.
	maxAttempts = 64
)
