package schema

// Mobile pins Gestalt Mobile and the Agents marketplace. mobile.cue describes the fields.
type Mobile struct {
	Version string        `json:"version,omitempty"`
	Agents  *MobileAgents `json:"agents,omitempty"`
}

// MobileAgents pins the marketplace of the gestalt and context-mode plugins.
type MobileAgents struct {
	Git   string `json:"git,omitempty"`
	Ref   string `json:"ref,omitempty"`
	Trust bool   `json:"trust,omitempty"`
	Node  int    `json:"node,omitempty"`
}
