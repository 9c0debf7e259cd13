package cli

import "github.com/spf13/cobra"

// A maker builds one command.
type maker func(*app) *cobra.Command

// commandGroups lists every command, in the order of the help.
func commandGroups() []commandGroup {
	return []commandGroup{
		{"Start", []maker{
			newInit,
		}},
		{"Ask for room", []maker{
			// take, peek, release, renew, refund, exec
		}},
		{"Look", []maker{
			// status, ls, history, tail
		}},
		{"Change", []maker{
			// set, limit, override, reset, undo, confirm, apply
		}},
		{"Try policies out", []maker{
			// test, replay
		}},
		{"Look after the database", []maker{
			// backup, restore, doctor, compact
		}},
	}
}

type commandGroup struct {
	title    string
	commands []maker
}
