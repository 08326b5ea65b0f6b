package sarif

// The part of SARIF 2.1.0 that we write, under the standard's names.

// Log is a SARIF file with one run, which is all that code scanning takes from one tool.
type Log struct {
	Schema  string `json:"$schema"`
	Version string `json:"version"`
	Runs    [1]run `json:"runs"`
}

type run struct {
	Tool        tool         `json:"tool"`
	Invocations []invocation `json:"invocations,omitempty"`
	Results     []result     `json:"results"` // last, for File
}

type invocation struct {
	ExecutionSuccessful bool           `json:"executionSuccessful"`
	Notifications       []notification `json:"toolExecutionNotifications"`
}

type notification struct {
	Level   string  `json:"level"`
	Message message `json:"message"`
}

type tool struct {
	Driver driver `json:"driver"`
}

type driver struct {
	Name  string `json:"name"`
	Rules []rule `json:"rules"`
}

type rule struct {
	ID               string  `json:"id"`
	ShortDescription message `json:"shortDescription"`
}

type message struct {
	Text string `json:"text"`
}

type result struct {
	RuleID              string       `json:"ruleId"`
	Level               string       `json:"level"`
	Message             message      `json:"message"`
	Locations           []location   `json:"locations,omitempty"`
	RelatedLocations    []location   `json:"relatedLocations,omitempty"`
	Stacks              []stack      `json:"stacks,omitempty"`
	OccurrenceCount     int          `json:"occurrenceCount"`
	PartialFingerprints fingerprints `json:"partialFingerprints"`
	Properties          properties   `json:"properties"`
}

type fingerprints struct {
	ID string `json:"hsasan/v1"`
}

type properties struct {
	Ranks []int    `json:"ranks,omitempty"`
	Hosts []string `json:"hosts,omitempty"`
}

type location struct {
	ID               int               `json:"id,omitempty"`
	PhysicalLocation *physicalLocation `json:"physicalLocation,omitempty"`
	LogicalLocations []logicalLocation `json:"logicalLocations,omitempty"`
	Message          *message          `json:"message,omitempty"`
}

type physicalLocation struct {
	ArtifactLocation artifactLocation `json:"artifactLocation"`
	Region           *region          `json:"region,omitempty"`
}

type artifactLocation struct {
	URI       string `json:"uri"`
	URIBaseID string `json:"uriBaseId,omitempty"`
}

type region struct {
	StartLine   int `json:"startLine"`
	StartColumn int `json:"startColumn,omitempty"`
}

type logicalLocation struct {
	FullyQualifiedName string `json:"fullyQualifiedName"`
	Kind               string `json:"kind"`
}

type stack struct {
	Message message      `json:"message"`
	Frames  []stackFrame `json:"frames"`
}

type stackFrame struct {
	Location location `json:"location"`
	Module   string   `json:"module,omitempty"`
}
