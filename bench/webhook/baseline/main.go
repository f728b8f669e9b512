// A plain Go webhook, which decodes the review and answers with a fixed patch. With "whole" it decodes
// the objects too, as vmfit does. With "envelope" it only checks their syntax, and could not judge them.
// Usage: baseline ADDRESS CERTIFICATE KEY whole|envelope
package main

import (
	"encoding/json"
	"io"
	"log"
	"net/http"
	"os"
)

type review[Object any] struct {
	APIVersion string           `json:"apiVersion"`
	Kind       string           `json:"kind"`
	Request    *request[Object] `json:"request,omitempty"`
	Response   *response        `json:"response,omitempty"`
}

type request[Object any] struct {
	UID       string `json:"uid"`
	Operation string `json:"operation"`
	Namespace string `json:"namespace"`
	Object    Object `json:"object"`
	OldObject Object `json:"oldObject"`
}

type response struct {
	UID       string `json:"uid"`
	Allowed   bool   `json:"allowed"`
	PatchType string `json:"patchType"`
	Patch     []byte `json:"patch"`
}

var patch = []byte(`[{"op":"add","path":"/spec/initContainers/0/resources/requests/memory","value":"50M"}]`)

func mutate[Object any](writer http.ResponseWriter, received *http.Request) {
	var message review[Object]
	body, err := io.ReadAll(received.Body)
	if err != nil || json.Unmarshal(body, &message) != nil || message.Request == nil {
		http.Error(writer, "not an AdmissionReview", http.StatusBadRequest)
		return
	}
	message.Request, message.Response = nil, &response{message.Request.UID, true, "JSONPatch", patch}
	writer.Header().Set("Content-Type", "application/json")
	json.NewEncoder(writer).Encode(message)
}

func main() {
	handlers := map[string]http.HandlerFunc{"whole": mutate[map[string]any], "envelope": mutate[json.RawMessage]}
	http.Handle("/mutate", handlers[os.Args[4]])
	log.Fatal(http.ListenAndServeTLS(os.Args[1], os.Args[2], os.Args[3], nil))
}
