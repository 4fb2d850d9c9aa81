package render

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"synapsekernel/internal/pool"
	"synapsekernel/internal/sessionstore"
)

// NoSessions replaces an empty list of sessions.
const NoSessions = "You have no running sessions."

// FormatPoolRows returns a header and one row for each pool.
func FormatPoolRows(listings []pool.Listing) [][]string {
	rows := [][]string{{"Name", "Type", "From", "Where"}}
	for _, listing := range listings {
		if listing.Default {
			listing.Name += " (default)"
		}
		location := strings.ReplaceAll(cmp.Or(listing.Problem, listing.Location), "\n", " ")
		rows = append(rows, []string{listing.Name, listing.Type, listing.Source, location})
	}
	return rows
}

// FormatSessionRows returns a header and one row for each session.
func FormatSessionRows(listings []sessionstore.Listing) [][]string {
	rows := [][]string{{"Name", "Pool", "State", "Started", "Idle timeout", "Kept"}}
	for _, listing := range listings {
		state, timeout, keepText := listing.State, "none", "no"
		if listing.Problem != "" {
			state += ": " + listing.Problem
		}
		if listing.IdleMinutes > 0 {
			timeout = fmt.Sprintf("%.4g min", listing.IdleMinutes)
		}
		if listing.Keep {
			keepText = "yes"
		}
		started := listing.Started.Local().Format("2006-01-02 15:04")
		rows = append(rows, []string{listing.Name, listing.Pool, state, started, timeout, keepText})
	}
	return rows
}

// DescribeStop reports the result of stopping a session. It is unconfirmed if the pool no longer listed the session.
func DescribeStop(name, poolName string, isUnconfirmed bool, idleTimeout time.Duration) string {
	if !isUnconfirmed {
		return fmt.Sprintf("Session %s is stopped.", name)
	}
	return fmt.Sprintf("Pool %s no longer lists session %s. If its server was restarted, the driver may still run "+
		"until its idle timeout (%.4g min with no cell running); check the cluster.",
		poolName, name, idleTimeout.Minutes())
}
