package loader

import (
	"context"

	"github.com/athenaload/athenaload/internal/run"
)

// RecoverOptions qualifies [Recover].
type RecoverOptions struct {
	// Abandon gives up on a load that can be neither finished nor rolled back.
	// It deletes nothing, lists what is old and what is new, and frees the table.
	Abandon bool
}

// Recovery is what [Recover] did.
type Recovery struct {
	// Finished, RolledBack and Abandoned count loads that had committed.
	Finished   int `json:"finished"`
	RolledBack int `json:"rolled_back"`
	Abandoned  int `json:"abandoned"`
	// Cancelled counts loads that died before they committed.
	Cancelled      int `json:"cancelled"`
	AbortedUploads int `json:"aborted_uploads"`
	// MendedPartitions counts those that lacked some of the table's struct fields in the catalog.
	MendedPartitions int `json:"mended_partitions,omitempty"`
	// Old and New list the objects that an abandoned load left of each state.
	Old      []string `json:"old,omitempty"`
	New      []string `json:"new,omitempty"`
	Warnings []string `json:"warnings"`
}

// Recover finishes a load that committed and then died, and removes what dead loads
// staged without committing. It is safe at any time, beside live loads too.
// It takes a load's config, and heeds the settings that name and reach the table.
func Recover(ctx context.Context, config Config, options RecoverOptions) (Recovery, error) {
	session, err := run.OpenSession(ctx, config.settings(), config.process())
	if err != nil {
		return Recovery{Warnings: []string{}}, err
	}
	defer session.Close()
	done, err := session.Recover(ctx, options.Abandon)
	done.Warnings = orEmpty(done.Warnings)
	return Recovery(done), err
}
