openapi: 3.0.3
info:
  title: moorline
  description: >-
    Every request under /api/v1/namespaces is made on the cluster with the caller's own token, so its RBAC decides.
    Errors are RFC 9457 problem documents.
  license: {name: Apache-2.0}
security:
  - kubernetes: []

components:
  securitySchemes:
    kubernetes: {type: http, scheme: bearer, description: Any bearer token that the cluster accepts.}
  parameters:
    namespace: &namespace {name: namespace, in: path, required: true, schema: {type: string}}
    name: &name {name: name, in: path, required: true, schema: {type: string}}
  responses:
    Problem:
      description: A problem document.
      content: &problem
        application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}
  schemas:
    Problem:
      type: object
      required: [type, title, status, detail]
      properties:
        type: {type: string}
        title: {type: string}
        status: {type: integer}
        detail: {type: string}
    Metadata:
      type: object
      properties:
        name: {type: string}
        namespace: {type: string}
        uid: {type: string, readOnly: true}
        generation: {type: integer, readOnly: true}
        resourceVersion: {type: string, description: "In a PUT, the version that the resource must still have."}
        labels: {type: object, additionalProperties: {type: string}}
        annotations: {type: object, additionalProperties: {type: string}}
        creationTimestamp: {type: string, format: date-time, readOnly: true}
        deletedAt: {type: string, format: date-time, readOnly: true, description: When deletion was requested.}
    Plan:
      type: object
      required: [plan, summary, changes]
      properties:
        plan: {type: string, nullable: true, description: "The id. Null if nothing waits, or the changes are only reported."}
        summary: {type: string}
        tofu: {type: object, description: "For a module, the plan as `tofu show -json` gives it, masked"}
        commits: &commits
          type: array
          description: Those since the last applied revision that touch the resource's inputs, the newest first.
          items:
            type: object
            properties:
              {id: {type: string}, url: {type: string}, author: {type: string}, subject: {type: string}, time: {type: string},
               emails: {type: array, items: {type: string}}}
        highlights:
          type: array
          description: What matters most, each fact with the objects that it holds for.
          items:
            type: object
            properties: {topic: {type: string}, what: {type: string}, objects: {type: array, items: {type: object}}}
        changes: &changes {type: array, items: {$ref: "#/components/schemas/Change"}}
    AuditEntry:
      type: object
      required: [version, log, number, previous, time, event, message]
      properties:
        version: {type: integer}
        log: {type: string}
        number: {type: integer}
        previous: {type: string, description: The SHA-256 of the entry before it.}
        time: {type: string, format: date-time}
        event: {type: string}
        resource: {type: object, nullable: true}
        message: {type: string}
        by: {type: object}
        alsoBy: {type: array, items: {type: object}, description: Those who approved an apply earlier.}
        of: {type: object, description: The entry that it is about.}
        plan: {type: string}
        revision: {type: string}
        gate: {type: string}
        cluster: {type: string}
        commits: *commits
        changes: *changes
        abridged: {type: integer, description: How many changes were too large to keep with their values.}
        outcome: {type: object, properties: {event: {type: string}, message: {type: string}}}
    Change:
      type: object
      required: [object, action]
      properties:
        object:
          type: object
          properties: {group: {type: string}, kind: {type: string}, namespace: {type: string}, name: {type: string}}
        action: {type: string, enum: [create, update, replace, delete]}
        drift: {type: boolean, description: It undoes an edit to the live object.}
        guard: {type: string, description: Why the prune guard holds it.}
        note: {type: string}
        role: {type: string, description: The role that a binding gives.}
        renames: {type: object, description: "The object that it was until now, and how it differs from that."}
        fields:
          type: array
          items:
            type: object
            required: [path]
            properties: {path: {type: string}, before: {description: Masked.}, after: {description: Masked.}}
    Decision:
      type: object
      required: [plan]
      additionalProperties: false
      properties:
        plan: &plan {type: string, description: The whole id of the plan that waits.}
        comment: &comment {type: string, nullable: true, description: Up to 4096 bytes.}
        overrideWindow: {type: boolean, description: "With an approval: apply it even though its window is closed, or it is frozen."}
        overrideRejection: &overrule {type: boolean, description: "With an approval: overrule other people's rejections."}
    Approval:
      type: object
      required: [kind, name, plan, decision, approver]
      additionalProperties: false
      properties:
        kind: {type: string}
        name: {type: string}
        plan: *plan
        decision: {type: string, enum: [approve, reject]}
        approver: {type: string, description: "Recorded as a claimed identity. Up to 256 bytes."}
        comment: *comment
        overrideRejection: *overrule

paths:
  /healthz:
    get:
      operationId: health
      summary: Whether the process runs
      security: []
      responses:
        "200": &ok {description: "Yes.", content: {text/plain: {schema: {type: string}}}}
  /readyz:
    get:
      operationId: readiness
      summary: Whether it has started, and is not stopping
      security: []
      responses:
        "200": *ok
        "503": {description: "No.", content: *problem}
  /api/v1/openapi.json:
    get:
      operationId: openapi
      summary: This document
      security: []
      responses:
        "200": {description: This document., content: {application/json: {schema: {type: object}}}}
  /hooks/{namespace}/{name}:
    parameters: [*namespace, *name]
    post:
      operationId: hook
      summary: Call a Receiver
      description: A Git host signs as its own documentation says. Anything else signs in X-Signature.
      security: []
      parameters:
        - name: X-Signature
          in: header
          description: sha256= and the hexadecimal HMAC-SHA256 of the body, under the Receiver's token.
          schema: {type: string}
      requestBody:
        description: For a Receiver of type approval. Other types do not read the body.
        content: {application/json: {schema: {$ref: "#/components/schemas/Approval"}}}
      responses:
        "202": {description: Recorded., content: {application/json: {schema: {type: object}}}}
        "400": &malformed {description: The request is malformed., content: *problem}
        "401": {description: "The signature is wrong, or there is no such Receiver.", content: *problem}
        "403": {description: "The resource is outside spec.resources, or the Receiver is suspended.", content: *problem}
        "408": &slow {description: The body did not arrive within 10 s., content: *problem}
        "409": &stale {description: It is not the plan that waits., content: *problem}
        "413": &large {description: The body is too large., content: *problem}
        "429": &frequent {description: Too many requests., content: *problem}
        "503": {description: "The daemon is not ready, or could not store it. Send it again.", content: *problem}
  /api/v1/audit:
    get:
      operationId: audit
      summary: Read the audit log, the newest entry first
      description: It has the entries of the resources that the caller may get, whether or not they still exist.
      parameters:
        - {name: namespace, in: query, schema: {type: string}}
        - {name: kind, in: query, schema: {type: string}}
        - {name: name, in: query, schema: {type: string}}
        - {name: object, in: query, schema: {type: string}, description: "NAME, KIND/NAME or KIND/NAMESPACE/NAME."}
        - {name: by, in: query, schema: {type: string}, description: A part of a person's name.}
        - {name: since, in: query, schema: {type: string}, description: "A time, a date, or an age such as 7d."}
        - {name: before, in: query, schema: {type: string}}
        - {name: entry, in: query, schema: {type: string}, description: LOG/NUMBER.}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 200, default: 100}}
      responses:
        "200":
          description: The entries.
          content:
            application/json:
              schema: {type: object, properties: {items: {type: array, items: {$ref: "#/components/schemas/AuditEntry"}}}}
        "400": *malformed
        "401": {description: "The token is missing, or the cluster does not accept it.", content: *problem}
        "429": *frequent
        "502": {description: The log could not be read., content: *problem}
        default: {$ref: "#/components/responses/Problem"}

# Copied into paths for each kind, with KIND and PLURAL filled in.
x-for-each-kind:
  /api/v1/namespaces/{namespace}/PLURAL:
    parameters: [*namespace]
    get:
      operationId: listKIND
      summary: List PLURAL
      description: Needs list.
      parameters:
        - {name: labelSelector, in: query, schema: {type: string}}
        - {name: limit, in: query, schema: {type: integer, minimum: 0}}
        - {name: continue, in: query, schema: {type: string}, description: From the page before.}
      responses:
        <<: &errors
          "400": *malformed
          "401": {description: "The token is missing, or the cluster does not accept it.", content: *problem}
          "403": {description: The caller lacks the right., content: *problem}
          "429": *frequent
          "502": {description: The cluster failed or did not answer., content: *problem}
          "503": {description: The daemon is not ready., content: *problem}
          default: {$ref: "#/components/responses/Problem"}
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/KIND"}}
                  continue: {type: string, nullable: true}
  /api/v1/namespaces/{namespace}/PLURAL/{name}:
    parameters: [*namespace, *name]
    get:
      operationId: getKIND
      summary: Read a KIND
      description: Needs get. status.conditions is the history, newest first.
      responses:
        <<: *errors
        "200":
          description: The resource.
          content: &resource {application/json: {schema: {$ref: "#/components/schemas/KIND"}}}
        "404": &missing {description: There is no such resource., content: *problem}
    put:
      operationId: putKIND
      summary: Create a KIND, or replace its spec
      description: Needs get, and create or update. Labels and annotations are replaced if they are given.
      requestBody: {required: true, content: *resource}
      responses:
        <<: *errors
        "202": &accepted {description: Stored. Poll status.state for the result., content: *resource}
        "404": {description: There is no such namespace., content: *problem}
        "408": *slow
        "409": {description: It is no longer at metadata.resourceVersion., content: *problem}
        "413": *large
        "422": {description: The spec is not valid., content: *problem}
    delete:
      operationId: deleteKIND
      summary: Delete a KIND
      description: Needs delete. It is gone once a GET answers 404.
      responses: {<<: *errors, "202": *accepted, "404": *missing}
  /api/v1/namespaces/{namespace}/PLURAL/{name}/reconcile:
    parameters: [*namespace, *name]
    post:
      operationId: reconcileKIND
      summary: Ask a KIND for a full pass
      description: Needs patch.
      responses: {<<: *errors, "202": *accepted, "404": *missing}
  /api/v1/namespaces/{namespace}/PLURAL/{name}/plan:
    parameters: [*namespace, *name]
    get:
      operationId: planOfKIND
      summary: Read the plan that waits, or the difference that is reported
      description: Needs get.
      parameters:
        - {name: full, in: query, schema: {type: string}, description: "With any value, text/plain folds nothing."}
      responses:
        <<: *errors
        "200":
          description: The plan, with secret values masked.
          content:
            application/json: {schema: {$ref: "#/components/schemas/Plan"}}
            text/plain: {schema: {type: string}}
        "404": *missing
  /api/v1/namespaces/{namespace}/PLURAL/{name}/approve:
    parameters: [*namespace, *name]
    post:
      <<: &decision
        description: Needs get and patch, and under the approval policy, approve.
        requestBody:
          required: true
          content: {application/json: {schema: {$ref: "#/components/schemas/Decision"}}}
        responses: {<<: *errors, "202": *accepted, "404": *missing, "408": *slow, "409": *stale, "413": *large}
      operationId: approveKIND
      summary: Approve the plan that waits
  /api/v1/namespaces/{namespace}/PLURAL/{name}/reject:
    parameters: [*namespace, *name]
    post:
      <<: *decision
      operationId: rejectKIND
      summary: Reject the plan that waits
