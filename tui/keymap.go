package tui

// A key is the one record behind the footer, the help and docs/tui.md.
type key struct {
	// presses are as Bubble Tea names them, and label is how they are shown.
	presses []string
	label   string
	// short is for the footer. A key without it is only in the help.
	short, help string
	// changes marks a key that changes the limiter. A viewer does not have it.
	changes bool
}

// allKeys has first the keys that most deserve a place in the footer.
var allKeys []*key

func define(k key, presses ...string) *key {
	k.presses = presses
	if presses == nil && k.label != "" {
		k.presses = []string{k.label}
	}
	allKeys = append(allKeys, &k)
	return &k
}

var (
	keyExplain    = define(key{label: "enter", short: "explain", help: "Explain the key: why it passes or not, and when it will"})
	keyOpen       = define(key{label: "enter", short: "keys", help: "Show the keys of the limit"})
	keyUnban      = define(key{label: "r", short: "lift ban", help: "Lift the key's ban, and forget what it has used", changes: true})
	keyEdit       = define(key{label: "e", short: "edit limit", help: "Edit the limit, with a preview on the last day's traffic", changes: true})
	keyRelease    = define(key{label: "x", short: "release", help: "Release the picked lease by force", changes: true})
	keyLease      = define(key{label: "[ ]", short: "lease", help: "Pick one of the key's leases"}, "[", "]")
	keySpan       = define(key{label: "t T", short: "range", help: "Chart a longer or shorter time: 5 minutes, an hour, a day or a week"}, "t", "T")
	keyPast       = define(key{label: "tab", short: "its past", help: "Show the key's past calls, or go back to the present"}, "tab", "shift+tab")
	keyOnlyDenied = define(key{label: "D", short: "denials only", help: "List only the key's denials, or all its calls"})
	keyAdd        = define(key{label: "n", short: "new", help: "Add a limit", changes: true})
	keyDelete     = define(key{label: "d", short: "delete", help: "Delete the limit", changes: true})
	keyClear      = define(key{label: "d", short: "clear", help: "Clear the override", changes: true})
	keyPanel      = define(key{label: "tab", short: "next", help: "Go to the next panel or limit; ← and → go both ways"}, "tab", "shift+tab", "left", "right", "h", "l")
	keyOverride   = define(key{label: "o", short: "override", help: "Give the key other numbers, or exempt it", changes: true})
	keyFilter     = define(key{label: "/", short: "filter", help: "Filter the rows"})
	keyBlock      = define(key{label: "b", short: "block", help: "Block the key", changes: true})
	keyReset      = define(key{label: "r", short: "reset", help: "Forget what the key has used", changes: true})
	keyUndo       = define(key{label: "u", short: "undo", help: "Undo the newest edit or override; in History, the selected one", changes: true})
	keyConfirm    = define(key{label: "c", short: "confirm trial", help: "Confirm a trial, so that it stays", changes: true})
	keyCursor     = define(key{label: ", .", short: "cursor", help: "Move the cursor back or on in time"}, ",", ".")
	keyOneLimit   = define(key{label: "f", short: "chart limit", help: "Chart only the selected limit, or all traffic again"})
	keyScroll     = define(key{label: "J K", short: "scroll diff", help: "Scroll the diff"}, "J", "K")
	keySort       = define(key{label: "s S", short: "sort", help: "Sort by the next order, or reverse it"}, "s", "S")
	keyPause      = define(key{label: "p", short: "pause", help: "Pause or resume"})
	keyAsk        = define(key{label: "a", short: "ask", help: "Ask about a key that you type in"})
	keyCopy       = define(key{label: "y", short: "copy", help: "Copy what is selected"})

	keyMove = define(key{label: "↑ ↓ j k", help: "Move by a row"}, "up", "down", "j", "k")
	keyPage = define(key{label: "pgup pgdn g G", help: "Move by a page, or to either end"}, "pgup", "pgdown", "g", "G", "home", "end")
	keyLeap = define(key{label: "< >", help: "Move the cursor further, or up to the next mark"}, "<", ">")
	keyGoTo = define(key{label: "@", help: "Move the cursor to a time that you type in"})
	keyView = define(key{help: "Go to a view"}) // tabs.go gives it a digit for each
	keyBack = define(key{label: "esc", short: "back", help: "Clear the filter, return to the present, or go back"})
	keyHelp = define(key{label: "?", short: "help", help: "Show the keys that work here"})
	keyQuit = define(key{label: "q", short: "quit", help: "Quit; ctrl+c does so from anywhere"})

	keySubmit      = define(key{label: "enter", short: "apply", help: "In a form: apply it"})
	keyField       = define(key{label: "tab ↑ ↓", short: "field", help: "In a form: go to the next or previous field"}, "tab", "shift+tab", "up", "down")
	keyChoose      = define(key{label: "← →", short: "choose", help: "In a form: change a choice"}, "left", "right", "space")
	keyFold        = define(key{label: "ctrl+o", short: "more fields", help: "In a form: show or fold away the fields that are not in use"})
	keyCopyCommand = define(key{label: "ctrl+y", short: "copy command", help: "In a form: copy the equivalent command"})
	keyPatch       = define(key{label: "ctrl+d", short: "diff to copy", help: "In a form, if the policies file is read-only: show the edit as a diff to copy"})
	keyCancel      = define(key{label: "esc", short: "cancel", help: "In a form: cancel it"})
	keyYes         = define(key{label: "y", short: "yes", help: "In a question: go ahead; any other key cancels"})
)
