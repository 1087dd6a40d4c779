apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: offerings.automat.internal
spec:
  group: automat.internal
  names:
    categories:
    - automat
    kind: Offering
    plural: offerings
    singular: offering
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.title
      name: Title
      type: string
    - jsonPath: .spec.target.kind
      name: Kind
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Something that developers can request from the portal.
        properties:
          spec:
            description: "Something that developers can request: a kind of object, and which parts of it they choose."
            properties:
              actions:
                default: []
                description: What members can do to a resource besides changing it.
                items:
                  description: Something that members can do to a resource. It has exactly one effect.
                  properties:
                    approvals:
                      default: []
                      items:
                        properties:
                          by:
                            default: team
                            enum:
                            - team
                            - platform
                            type: string
                          count:
                            default: 1
                            description: How many different people must agree.
                            format: uint8
                            maximum: 10.0
                            minimum: 1.0
                            type: integer
                          groups:
                            description: "Instead of by: groups from the identity provider, whose people need not be in the team."
                            items:
                              type: string
                            minItems: 1
                            type: array
                          message:
                            description: "A sentence that tells the requester and the approvers why. Left out: they see the condition."
                            nullable: true
                            type: string
                          when:
                            description: "CEL. Left out: always."
                            nullable: true
                            type: string
                        type: object
                      type: array
                    create:
                      nullable: true
                      properties:
                        owned:
                          default: false
                          description: Whether it goes when the resource is deleted.
                          type: boolean
                        set:
                          default: []
                          items:
                            description: "A value at a path: either fixed, or computed by CEL."
                            properties:
                              expr:
                                nullable: true
                                type: string
                              path:
                                type: string
                              value:
                                x-kubernetes-preserve-unknown-fields: true
                            required:
                            - path
                            type: object
                          type: array
                        target:
                          properties:
                            apiVersion:
                              type: string
                            kind:
                              type: string
                          required:
                          - apiVersion
                          - kind
                          type: object
                      required:
                      - target
                      type: object
                    delete:
                      description: An object that the resource owns.
                      nullable: true
                      properties:
                        apiVersion:
                          type: string
                        kind:
                          type: string
                        name:
                          description: CEL that gives its name.
                          type: string
                        recreated:
                          description: "Whether the operator recreates the object, as with a password's Secret. The action then does not count as a deletion. Left out: true for a Secret."
                          nullable: true
                          type: boolean
                      required:
                      - apiVersion
                      - kind
                      - name
                      type: object
                    description:
                      nullable: true
                      type: string
                    fields:
                      default: []
                      description: Its inputs. A path leads into the object that it patches or creates.
                      items:
                        description: >-
                          One input. With a path, its type, help and limits come from the CRD, and it can
                          only narrow them.
                        properties:
                          default:
                            description: Used when the requester gives no value.
                            x-kubernetes-preserve-unknown-fields: true
                          describedBy:
                            description: >-
                              Makes this an object whose fields a picked object describes, such as a
                              template's parameters.
                            nullable: true
                            properties:
                              expr:
                                description: CEL over that object, as `item`, that gives a list of fields.
                                type: string
                              field:
                                description: A field that picks an object of a kind.
                                type: string
                            required:
                            - expr
                            - field
                            type: object
                          enum:
                            items:
                              x-kubernetes-preserve-unknown-fields: true
                            type: array
                          exposesCredentials:
                            description: >-
                              A new value makes the credentials readable elsewhere. A credential reader must
                              then request or approve it.
                            type: boolean
                          format:
                            description: >-
                              quantity, duration, cron (five fields), cron-seconds (six), time-of-day,
                              time-zone, multiline, or an OpenAPI format.
                            nullable: true
                            type: string
                          from:
                            description: >-
                              CEL over `object` that reads the value back from a live object, for a field
                              that only feeds expressions.
                            nullable: true
                            type: string
                          help:
                            nullable: true
                            type: string
                          immutable:
                            default: false
                            description: It is chosen with the first request, and cannot be changed.
                            type: boolean
                          itemType:
                            description: >-
                              The type of a list's items or of an object's values, for a field whose type
                              does not come from the CRD.
                            enum:
                            - string
                            - integer
                            - number
                            - boolean
                            - array
                            - object
                            - null
                            nullable: true
                            type: string
                          maxLength:
                            format: uint32
                            minimum: 0.0
                            nullable: true
                            type: integer
                          maximum:
                            format: double
                            nullable: true
                            type: number
                          minLength:
                            format: uint32
                            minimum: 0.0
                            nullable: true
                            type: integer
                          minimum:
                            format: double
                            nullable: true
                            type: number
                          name:
                            type: string
                          path:
                            description: "Where the value goes in the object. Left out: it only feeds expressions."
                            nullable: true
                            type: string
                          pattern:
                            nullable: true
                            type: string
                          perStage:
                            description: A promotion does not carry it over, so each stage keeps its own value.
                            type: boolean
                          pick:
                            description: Limits the value, or each item of a list, to the names of things that exist.
                            nullable: true
                            properties:
                              apiVersion:
                                nullable: true
                                type: string
                              expr:
                                description: CEL that gives the list, such as team.applicationNamespaces.
                                nullable: true
                                type: string
                              kind:
                                description: Objects of a namespaced kind are taken from the team's namespace.
                                nullable: true
                                type: string
                              loose:
                                default: false
                                description: >-
                                  Lets the picked resource be deleted while this one names it, as after a restore
                                  from it.
                                type: boolean
                              offering:
                                nullable: true
                                type: string
                              selector:
                                description: A label selector that the objects must match.
                                nullable: true
                                type: string
                              stageFrom:
                                description: >-
                                  An input that can name another of the team's stages. The object is then picked
                                  there, by someone who may read that stage's credentials.
                                nullable: true
                                type: string
                              where:
                                description: CEL that each object, as `item`, must satisfy.
                                nullable: true
                                type: string
                            type: object
                          renamedFrom:
                            description: >-
                              Its earlier name, or several separated by commas. Stored inputs and requests
                              that use one keep working.
                            nullable: true
                            type: string
                          required:
                            nullable: true
                            type: boolean
                          secret:
                            description: >-
                              The value goes into a Secret that the resource owns, and nowhere else.
                              Expressions see `secrets.NAME.name` and `.key`.
                            type: boolean
                          section:
                            description: The heading that the field stands under.
                            nullable: true
                            type: string
                          suggestions:
                            description: >-
                              Values that the form offers, in place of the usual ones for the format. Others
                              can still be typed.
                            items:
                              type: string
                            type: array
                          title:
                            nullable: true
                            type: string
                          type:
                            enum:
                            - string
                            - integer
                            - number
                            - boolean
                            - array
                            - object
                            - null
                            nullable: true
                            type: string
                          when:
                            description: CEL. While it is false, the field is hidden and its value is left out.
                            nullable: true
                            type: string
                        required:
                        - name
                        type: object
                      type: array
                    name:
                      type: string
                    patch:
                      nullable: true
                      properties:
                        of:
                          description: "Left out: the resource's target."
                          nullable: true
                          properties:
                            apiVersion:
                              type: string
                            kind:
                              type: string
                            name:
                              description: CEL that gives its name.
                              type: string
                          required:
                          - apiVersion
                          - kind
                          - name
                          type: object
                        remove:
                          default: []
                          description: Paths to remove.
                          items:
                            type: string
                          type: array
                        set:
                          default: []
                          description: >-
                            A path that an input fills, or `inputs.NAME`, changes that input in a new
                            revision.
                          items:
                            description: "A value at a path: either fixed, or computed by CEL."
                            properties:
                              expr:
                                nullable: true
                                type: string
                              path:
                                type: string
                              value:
                                x-kubernetes-preserve-unknown-fields: true
                            required:
                            - path
                            type: object
                          type: array
                        unlessChanged:
                          default: []
                          description: >-
                            Names of notes. Their text goes into the request, and the patch fails if it has
                            changed by delivery.
                          items:
                            type: string
                          type: array
                      type: object
                    patchStatus:
                      description: Patches the status. Conditions are matched by their type, and the others stay.
                      nullable: true
                      properties:
                        of:
                          description: "Left out: the resource's target."
                          nullable: true
                          properties:
                            apiVersion:
                              type: string
                            kind:
                              type: string
                            name:
                              description: CEL that gives its name.
                              type: string
                          required:
                          - apiVersion
                          - kind
                          - name
                          type: object
                        remove:
                          default: []
                          description: Paths to remove.
                          items:
                            type: string
                          type: array
                        set:
                          default: []
                          description: >-
                            A path that an input fills, or `inputs.NAME`, changes that input in a new
                            revision.
                          items:
                            description: "A value at a path: either fixed, or computed by CEL."
                            properties:
                              expr:
                                nullable: true
                                type: string
                              path:
                                type: string
                              value:
                                x-kubernetes-preserve-unknown-fields: true
                            required:
                            - path
                            type: object
                          type: array
                        unlessChanged:
                          default: []
                          description: >-
                            Names of notes. Their text goes into the request, and the patch fails if it has
                            changed by delivery.
                          items:
                            type: string
                          type: array
                      type: object
                    request:
                      description: >-
                        Requests another resource of this offering, through its usual rules, approvals
                        and quota.
                      nullable: true
                      properties:
                        inputs:
                          description: CEL that gives inputs, which are laid over this resource's own.
                          nullable: true
                          type: string
                        name:
                          description: "CEL. Left out: this resource's name with a suffix."
                          nullable: true
                          type: string
                      type: object
                    rules:
                      default: []
                      items:
                        properties:
                          expr:
                            description: CEL that must be true.
                            type: string
                          field:
                            description: The input that the message is shown on.
                            nullable: true
                            type: string
                          message:
                            nullable: true
                            type: string
                        required:
                        - expr
                        type: object
                      type: array
                    title:
                      nullable: true
                      type: string
                    when:
                      description: CEL. It is available only while this is true.
                      nullable: true
                      type: string
                    whileDeleting:
                      description: >-
                        Offers it only while the object is being deleted, as for a waiver. It then
                        needs the approvals of a delete too.
                      type: boolean
                  required:
                  - name
                  type: object
                type: array
              approvals:
                default: []
                description: Who must agree. Every entry that matches applies.
                items:
                  properties:
                    by:
                      default: team
                      enum:
                      - team
                      - platform
                      type: string
                    count:
                      default: 1
                      description: How many different people must agree.
                      format: uint8
                      maximum: 10.0
                      minimum: 1.0
                      type: integer
                    groups:
                      description: "Instead of by: groups from the identity provider, whose people need not be in the team."
                      items:
                        type: string
                      minItems: 1
                      type: array
                    message:
                      description: "A sentence that tells the requester and the approvers why. Left out: they see the condition."
                      nullable: true
                      type: string
                    operations:
                      default:
                      - create
                      - update
                      - adopt
                      items:
                        enum:
                        - create
                        - update
                        - adopt
                        - delete
                        - action
                        - share
                        - unprotect
                        type: string
                      type: array
                    when:
                      description: "CEL. Left out: always."
                      nullable: true
                      type: string
                  type: object
                type: array
              category:
                description: What the catalog's filter lists it under.
                nullable: true
                type: string
              cautions:
                default: []
                description: >-
                  What the requester and the approvers should know, such as that a change loses
                  data.
                items:
                  properties:
                    destructive:
                      default: false
                      description: Whether the change destroys data. A protected resource refuses it.
                      type: boolean
                    message:
                      type: string
                    when:
                      description: CEL. One that reaches for an absent field does not apply.
                      type: string
                  required:
                  - message
                  - when
                  type: object
                type: array
              checks:
                default: []
                description: What must run to success before a request goes on to approval.
                items:
                  description: >-
                    An object that runs to an end, such as a Job. It is made before approval, and
                    removed afterwards.
                  properties:
                    failed:
                      nullable: true
                      type: string
                    message:
                      nullable: true
                      type: string
                    name:
                      type: string
                    set:
                      default: []
                      items:
                        description: "A value at a path: either fixed, or computed by CEL."
                        properties:
                          expr:
                            nullable: true
                            type: string
                          path:
                            type: string
                          value:
                            x-kubernetes-preserve-unknown-fields: true
                        required:
                        - path
                        type: object
                      type: array
                    succeeded:
                      nullable: true
                      type: string
                    target:
                      properties:
                        apiVersion:
                          type: string
                        kind:
                          type: string
                      required:
                      - apiVersion
                      - kind
                      type: object
                    timeout:
                      description: "Counted from when its object is made. Left out: 10m."
                      nullable: true
                      type: string
                    title:
                      nullable: true
                      type: string
                    when:
                      description: "CEL. Left out: for every new resource, change and adoption."
                      nullable: true
                      type: string
                  required:
                  - name
                  - target
                  type: object
                type: array
              children:
                default: []
                description: Where to look for children, besides the built-in workloads that the object owns.
                items:
                  properties:
                    apiVersion:
                      nullable: true
                      type: string
                    kind:
                      description: >-
                        Objects of this kind count when the object owns them, or when they fit the
                        selector.
                      nullable: true
                      type: string
                    namespace:
                      description: |-
                        Instead: CEL that names a namespace whose workloads and routes are all children. One of the namespace's labels must
                        have the object's UID as its value.
                      nullable: true
                      type: string
                    parts:
                      description: "Instead: CEL that gives parts which are no objects of their own, each with a kind, a name and a status."
                      nullable: true
                      type: string
                    references:
                      description: >-
                        CEL that gives references, each with apiVersion, kind and name. With a kind, it
                        is asked of each such child, as `item`.
                      nullable: true
                      type: string
                    selector:
                      description: CEL that gives a map of labels.
                      nullable: true
                      type: string
                  type: object
                type: array
              clusters:
                description: "The clusters that it may go to. Left out: any that the team may use."
                items:
                  type: string
                nullable: true
                type: array
              companions:
                default: []
                description: Further objects, delivered and deleted with the target.
                items:
                  properties:
                    name:
                      description: The object is called NAME-COMPANION.
                      type: string
                    optional:
                      default: false
                      description: >-
                        Lets the offering work without this kind. Only a request that needs it is then
                        refused.
                      type: boolean
                    set:
                      default: []
                      items:
                        description: "A value at a path: either fixed, or computed by CEL."
                        properties:
                          expr:
                            nullable: true
                            type: string
                          path:
                            type: string
                          value:
                            x-kubernetes-preserve-unknown-fields: true
                        required:
                        - path
                        type: object
                      type: array
                    skipReadiness:
                      description: >-
                        Lets the resource be ready before this object is, as for an Ingress that no
                        controller answers.
                      type: boolean
                    target:
                      properties:
                        apiVersion:
                          type: string
                        kind:
                          type: string
                      required:
                      - apiVersion
                      - kind
                      type: object
                    when:
                      description: CEL. The companion exists only while it is true.
                      nullable: true
                      type: string
                  required:
                  - name
                  - target
                  type: object
                type: array
              components:
                description: "Instead of a target: the resources of other offerings that a request makes."
                items:
                  description: One resource of a stack.
                  properties:
                    after:
                      default: []
                      description: The components that must be ready first, besides those that its inputs refer to.
                      items:
                        type: string
                      type: array
                    inputs:
                      additionalProperties:
                        x-kubernetes-preserve-unknown-fields: true
                      default: {}
                      description: >-
                        CEL for each of that offering's inputs. It sees the other components' name and
                        outputs under `components`.
                      type: object
                    name:
                      description: The resource is called NAME-COMPONENT.
                      type: string
                    offering:
                      type: string
                    when:
                      description: CEL. The component exists only while it is true.
                      nullable: true
                      type: string
                  required:
                  - name
                  - offering
                  type: object
                maxItems: 30
                type: array
              cost:
                nullable: true
                properties:
                  monthly:
                    description: A number, or CEL that gives one.
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - monthly
                type: object
              credentials:
                description: The Secret that members may reveal.
                nullable: true
                properties:
                  keys:
                    default: []
                    description: "The keys to reveal. Left out: all of them."
                    items:
                      type: string
                    type: array
                  match:
                    description: CEL over secret.metadata that recognises a Secret which the object does not own.
                    nullable: true
                    type: string
                  secret:
                    description: CEL that gives the Secret's name.
                    type: string
                required:
                - secret
                type: object
              delivery:
                description: "Left out: as the team says. An empty one applies directly."
                nullable: true
                properties:
                  git:
                    description: "Left out: applied directly."
                    nullable: true
                    properties:
                      author:
                        description: >-
                          The author and committer of the commits, for a server whose push rules check
                          them.
                        nullable: true
                        properties:
                          email:
                            pattern: ^[^<>@\s]+@[^<>@\s]+$
                            type: string
                          name:
                            default: Automat
                            pattern: ^[^<>\s][^<>\n]*$
                            type: string
                        required:
                        - email
                        type: object
                      branch:
                        default: main
                        pattern: ^[A-Za-z0-9_][-A-Za-z0-9_./]*$
                        type: string
                      path:
                        default: ""
                        description: "The folder that Automat writes in. Left out: the top of the repository."
                        type: string
                      placeholder:
                        description: "Left out or true: an empty ConfigMap takes the place of a namespace's last manifest, so that the sync can prune that."
                        nullable: true
                        type: boolean
                      pullRequest:
                        description: "Left out: it pushes to the branch."
                        nullable: true
                        properties:
                          apiUrl:
                            description: "Left out: the provider's usual one on the repository's host. A GitLab under a sub-path needs it."
                            nullable: true
                            type: string
                          provider:
                            enum:
                            - github
                            - gitlab
                            - gitea
                            type: string
                        required:
                        - provider
                        type: object
                      secret:
                        description: >-
                          A Secret in Automat's namespace with a token as its password, and perhaps a
                          username and ca.crt.
                        nullable: true
                        type: string
                      url:
                        description: An http, https or file address, with no password in it.
                        pattern: ^(https?://[^@\s]+|(file://)?/.+)$
                        type: string
                    required:
                    - url
                    type: object
                type: object
              deprecated:
                description: Takes no new requests. Its resources carry on.
                nullable: true
                properties:
                  message:
                    nullable: true
                    type: string
                  replacedBy:
                    description: The offering to use instead.
                    nullable: true
                    type: string
                type: object
              description:
                description: >-
                  Markdown. The catalog shows the first paragraph, and the offering's page shows
                  all of it.
                nullable: true
                type: string
              exposeSpec:
                default: false
                description: Makes the target's whole spec the inputs, except what fields and set cover.
                type: boolean
              featured:
                description: >-
                  Puts it first in the catalog and on the home page, as the recommended way to do
                  something.
                type: boolean
              fields:
                default: []
                description: The inputs, in the order of the form.
                items:
                  description: >-
                    One input. With a path, its type, help and limits come from the CRD, and it can
                    only narrow them.
                  properties:
                    default:
                      description: Used when the requester gives no value.
                      x-kubernetes-preserve-unknown-fields: true
                    describedBy:
                      description: >-
                        Makes this an object whose fields a picked object describes, such as a
                        template's parameters.
                      nullable: true
                      properties:
                        expr:
                          description: CEL over that object, as `item`, that gives a list of fields.
                          type: string
                        field:
                          description: A field that picks an object of a kind.
                          type: string
                      required:
                      - expr
                      - field
                      type: object
                    enum:
                      items:
                        x-kubernetes-preserve-unknown-fields: true
                      type: array
                    exposesCredentials:
                      description: >-
                        A new value makes the credentials readable elsewhere. A credential reader must
                        then request or approve it.
                      type: boolean
                    format:
                      description: >-
                        quantity, duration, cron (five fields), cron-seconds (six), time-of-day,
                        time-zone, multiline, or an OpenAPI format.
                      nullable: true
                      type: string
                    from:
                      description: >-
                        CEL over `object` that reads the value back from a live object, for a field
                        that only feeds expressions.
                      nullable: true
                      type: string
                    help:
                      nullable: true
                      type: string
                    immutable:
                      default: false
                      description: It is chosen with the first request, and cannot be changed.
                      type: boolean
                    itemType:
                      description: >-
                        The type of a list's items or of an object's values, for a field whose type
                        does not come from the CRD.
                      enum:
                      - string
                      - integer
                      - number
                      - boolean
                      - array
                      - object
                      - null
                      nullable: true
                      type: string
                    maxLength:
                      format: uint32
                      minimum: 0.0
                      nullable: true
                      type: integer
                    maximum:
                      format: double
                      nullable: true
                      type: number
                    minLength:
                      format: uint32
                      minimum: 0.0
                      nullable: true
                      type: integer
                    minimum:
                      format: double
                      nullable: true
                      type: number
                    name:
                      type: string
                    path:
                      description: "Where the value goes in the object. Left out: it only feeds expressions."
                      nullable: true
                      type: string
                    pattern:
                      nullable: true
                      type: string
                    perStage:
                      description: A promotion does not carry it over, so each stage keeps its own value.
                      type: boolean
                    pick:
                      description: Limits the value, or each item of a list, to the names of things that exist.
                      nullable: true
                      properties:
                        apiVersion:
                          nullable: true
                          type: string
                        expr:
                          description: CEL that gives the list, such as team.applicationNamespaces.
                          nullable: true
                          type: string
                        kind:
                          description: Objects of a namespaced kind are taken from the team's namespace.
                          nullable: true
                          type: string
                        loose:
                          default: false
                          description: >-
                            Lets the picked resource be deleted while this one names it, as after a restore
                            from it.
                          type: boolean
                        offering:
                          nullable: true
                          type: string
                        selector:
                          description: A label selector that the objects must match.
                          nullable: true
                          type: string
                        stageFrom:
                          description: >-
                            An input that can name another of the team's stages. The object is then picked
                            there, by someone who may read that stage's credentials.
                          nullable: true
                          type: string
                        where:
                          description: CEL that each object, as `item`, must satisfy.
                          nullable: true
                          type: string
                      type: object
                    renamedFrom:
                      description: >-
                        Its earlier name, or several separated by commas. Stored inputs and requests
                        that use one keep working.
                      nullable: true
                      type: string
                    required:
                      nullable: true
                      type: boolean
                    secret:
                      description: >-
                        The value goes into a Secret that the resource owns, and nowhere else.
                        Expressions see `secrets.NAME.name` and `.key`.
                      type: boolean
                    section:
                      description: The heading that the field stands under.
                      nullable: true
                      type: string
                    suggestions:
                      description: >-
                        Values that the form offers, in place of the usual ones for the format. Others
                        can still be typed.
                      items:
                        type: string
                      type: array
                    title:
                      nullable: true
                      type: string
                    type:
                      enum:
                      - string
                      - integer
                      - number
                      - boolean
                      - array
                      - object
                      - null
                      nullable: true
                      type: string
                    when:
                      description: CEL. While it is false, the field is hidden and its value is left out.
                      nullable: true
                      type: string
                  required:
                  - name
                  type: object
                type: array
              generatedSecrets:
                default: []
                description: >-
                  Secrets with random values. They are made at delivery, and the portal does not
                  keep them.
                items:
                  properties:
                    keys:
                      items:
                        type: string
                      minItems: 1
                      type: array
                    name:
                      description: The Secret is called NAME-SECRET, and the target owns it.
                      type: string
                  required:
                  - keys
                  - name
                  type: object
                type: array
              health:
                description: Only where the general rules are not enough.
                nullable: true
                properties:
                  child:
                    description: The child whose health is the object's, when none of the above is true.
                    nullable: true
                    properties:
                      apiVersion:
                        type: string
                      kind:
                        type: string
                      name:
                        description: CEL that gives its name.
                        type: string
                    required:
                    - apiVersion
                    - kind
                    - name
                    type: object
                  degraded:
                    nullable: true
                    type: string
                  failed:
                    nullable: true
                    type: string
                  pending:
                    nullable: true
                    type: string
                  progressing:
                    nullable: true
                    type: string
                  ready:
                    nullable: true
                    type: string
                  reason:
                    description: CEL that gives the status reason.
                    nullable: true
                    type: string
                  succeeded:
                    description: >-
                      Also says that the kind runs to an end, after which the resource is no longer
                      live.
                    nullable: true
                    type: string
                  suspended:
                    nullable: true
                    type: string
                  unknown:
                    nullable: true
                    type: string
                type: object
              icon:
                description: "The picture on its card: database, terminal, stream, key, cloud, chart, workflow or box."
                nullable: true
                type: string
              idleWhen:
                description: CEL over the live object that is true while nobody uses the resource.
                nullable: true
                type: string
              lifetime:
                description: "Left out: resources stay until they are deleted, unless a request asks for a lifetime."
                nullable: true
                properties:
                  default:
                    description: "For a request that names none, such as 3d. Left out: the maximum."
                    nullable: true
                    type: string
                  max:
                    description: How far ahead the end may lie, at the request and at each extension.
                    nullable: true
                    type: string
                type: object
              links:
                default: []
                description: Links to logs and dashboards.
                items:
                  properties:
                    title:
                      type: string
                    url:
                      description: CEL that gives an http or https address.
                      type: string
                  required:
                  - title
                  - url
                  type: object
                type: array
              notes:
                default: []
                description: Sentences and snippets for the resource's page.
                items:
                  description: Something to tell on the resource's page.
                  properties:
                    beforeDelete:
                      default: false
                      description: Shows it on the page that confirms a deletion instead.
                      type: boolean
                    code:
                      description: Shows a text as a command to copy, and not as a sentence.
                      type: boolean
                    expr:
                      description: CEL. Text is shown as a sentence, and anything else as YAML to copy.
                      nullable: true
                      type: string
                    from:
                      description: "Instead: a text in an object that the resource owns."
                      nullable: true
                      properties:
                        apiVersion:
                          type: string
                        kind:
                          type: string
                        name:
                          description: CEL that gives its name.
                          type: string
                        path:
                          type: string
                      required:
                      - apiVersion
                      - kind
                      - name
                      - path
                      type: object
                    name:
                      description: For an action's unlessChanged.
                      nullable: true
                      type: string
                    title:
                      nullable: true
                      type: string
                    when:
                      description: "CEL. Left out: always."
                      nullable: true
                      type: string
                  type: object
                type: array
              objectName:
                description: "CEL that names a cluster-scoped target. Left out: the namespace, the name and a hash of both."
                nullable: true
                type: string
              omit:
                default: []
                description: >-
                  Parts of the exposed spec that are no inputs, such as those that an engine adds
                  to every kind.
                items:
                  type: string
                type: array
              outputs:
                default: []
                description: Facts to show from the live object.
                items:
                  properties:
                    each:
                      description: "Instead of both: CEL that gives a list of outputs, each with a name and a value."
                      nullable: true
                      type: string
                    expr:
                      description: CEL over the live object.
                      nullable: true
                      type: string
                    name:
                      nullable: true
                      type: string
                  type: object
                type: array
              owner:
                description: Whom to ask about it.
                nullable: true
                type: string
              patchBeforeDelete:
                description: >-
                  Applied to the target just before it is deleted, as for one that must not be
                  paused then.
                nullable: true
                properties:
                  remove:
                    default: []
                    description: Paths to remove.
                    items:
                      type: string
                    type: array
                  set:
                    default: []
                    description: Each has a value, and no expr.
                    items:
                      description: "A value at a path: either fixed, or computed by CEL."
                      properties:
                        expr:
                          nullable: true
                          type: string
                        path:
                          type: string
                        value:
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - path
                      type: object
                    type: array
                type: object
              presets:
                default: []
                description: Sets of inputs that fill the form in with one click.
                items:
                  properties:
                    inputs:
                      x-kubernetes-preserve-unknown-fields: true
                    title:
                      type: string
                  required:
                  - inputs
                  - title
                  type: object
                type: array
              related:
                default: []
                description: Lists of objects for the resource's page, which stay there after it is deleted.
                items:
                  description: Objects that belong with a resource and may outlive it, such as its backups.
                  properties:
                    apiVersion:
                      type: string
                    isEarlier:
                      description: |-
                        CEL over `item` and `object` that says whether it belongs to an earlier object with this name. Left out, or without a
                        value: whether it is older than the resource.
                      nullable: true
                      type: string
                    kind:
                      type: string
                    outputs:
                      default: []
                      description: CEL over `item`.
                      items:
                        properties:
                          each:
                            description: "Instead of both: CEL that gives a list of outputs, each with a name and a value."
                            nullable: true
                            type: string
                          expr:
                            description: CEL over the live object.
                            nullable: true
                            type: string
                          name:
                            nullable: true
                            type: string
                        type: object
                      type: array
                    selectBy:
                      description: Lets the API server leave out the objects that belong to other resources.
                      nullable: true
                      properties:
                        label:
                          type: string
                        value:
                          description: CEL that gives the label's value for this resource.
                          type: string
                      required:
                      - label
                      - value
                      type: object
                    startFrom:
                      description: A button beside each healthy item, which opens the offering's form.
                      nullable: true
                      properties:
                        inputs:
                          description: CEL over `item` that gives inputs, which are laid over the resource's own.
                          type: string
                        title:
                          type: string
                      required:
                      - inputs
                      - title
                      type: object
                    time:
                      description: "CEL over `item` that gives the time by which it is sorted. Left out, or without a value: its creation."
                      nullable: true
                      type: string
                    title:
                      type: string
                    where:
                      description: CEL that says whether `item`, an object in the team's namespace, is one of them.
                      type: string
                  required:
                  - apiVersion
                  - kind
                  - title
                  - where
                  type: object
                type: array
              rules:
                default: []
                description: What the inputs must satisfy, beyond their schema.
                items:
                  properties:
                    expr:
                      description: CEL that must be true.
                      type: string
                    field:
                      description: The input that the message is shown on.
                      nullable: true
                      type: string
                    message:
                      nullable: true
                      type: string
                  required:
                  - expr
                  type: object
                type: array
              runbook:
                description: The address of its runbook.
                nullable: true
                pattern: ^https?://
                type: string
              runsCode:
                description: >-
                  The requester chooses what runs, and so can read the namespace's Secrets. A
                  credential reader must then request or approve it.
                type: boolean
              set:
                default: []
                description: Values that the requester does not choose. They are applied last.
                items:
                  description: "A value at a path: either fixed, or computed by CEL."
                  properties:
                    expr:
                      nullable: true
                      type: string
                    path:
                      type: string
                    value:
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - path
                  type: object
                type: array
              target:
                default:
                  apiVersion: automat.internal/v1alpha1
                  kind: Stack
                description: "The kind of object that a request makes. Left out: the offering is a stack of its components."
                properties:
                  apiVersion:
                    type: string
                  kind:
                    type: string
                required:
                - apiVersion
                - kind
                type: object
              teams:
                description: "The teams that may request it. Left out: every team."
                items:
                  type: string
                nullable: true
                type: array
              title:
                type: string
            required:
            - title
            type: object
          status:
            description: The part of a status that all our kinds share.
            nullable: true
            properties:
              conditions:
                default: []
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                format: int64
                nullable: true
                type: integer
            type: object
        required:
        - spec
        title: Offering
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: teams.automat.internal
spec:
  group: automat.internal
  names:
    categories:
    - automat
    kind: Team
    plural: teams
    singular: team
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.namespace
      name: Namespace
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A group of people who share a namespace and the resources in it.
        properties:
          spec:
            description: A group of people who share a namespace and the resources in it.
            properties:
              applicationNamespaces:
                default: []
                description: >-
                  Namespaces where the team's applications run. A Database may keep a copy of its
                  Secret in them.
                items:
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                  type: string
                type: array
              approvers:
                default: []
                description: Groups whose people may also approve the team's requests.
                items:
                  type: string
                type: array
              clusters:
                description: "The clusters on which it may use its own namespace. Left out: local."
                items:
                  type: string
                nullable: true
                type: array
              delivery:
                description: "For the offerings that have no delivery of their own. Left out: applied directly."
                nullable: true
                properties:
                  git:
                    description: "Left out: applied directly."
                    nullable: true
                    properties:
                      author:
                        description: >-
                          The author and committer of the commits, for a server whose push rules check
                          them.
                        nullable: true
                        properties:
                          email:
                            pattern: ^[^<>@\s]+@[^<>@\s]+$
                            type: string
                          name:
                            default: Automat
                            pattern: ^[^<>\s][^<>\n]*$
                            type: string
                        required:
                        - email
                        type: object
                      branch:
                        default: main
                        pattern: ^[A-Za-z0-9_][-A-Za-z0-9_./]*$
                        type: string
                      path:
                        default: ""
                        description: "The folder that Automat writes in. Left out: the top of the repository."
                        type: string
                      placeholder:
                        description: "Left out or true: an empty ConfigMap takes the place of a namespace's last manifest, so that the sync can prune that."
                        nullable: true
                        type: boolean
                      pullRequest:
                        description: "Left out: it pushes to the branch."
                        nullable: true
                        properties:
                          apiUrl:
                            description: "Left out: the provider's usual one on the repository's host. A GitLab under a sub-path needs it."
                            nullable: true
                            type: string
                          provider:
                            enum:
                            - github
                            - gitlab
                            - gitea
                            type: string
                        required:
                        - provider
                        type: object
                      secret:
                        description: >-
                          A Secret in Automat's namespace with a token as its password, and perhaps a
                          username and ca.crt.
                        nullable: true
                        type: string
                      url:
                        description: An http, https or file address, with no password in it.
                        pattern: ^(https?://[^@\s]+|(file://)?/.+)$
                        type: string
                    required:
                    - url
                    type: object
                type: object
              kubernetesGroups:
                description: "The groups as the API server spells them. Left out: members and approvers."
                items:
                  type: string
                nullable: true
                type: array
              members:
                default: []
                description: Groups from the identity provider whose people may request and manage resources.
                items:
                  type: string
                type: array
              namespace:
                description: Where the team's objects go. No other team may have it.
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
                x-kubernetes-validations:
                - message: A team's namespace cannot change.
                  rule: self == oldSelf
              quota:
                description: For all of its stages together.
                nullable: true
                properties:
                  monthlyCost:
                    format: double
                    minimum: 0.0
                    nullable: true
                    type: number
                  offerings:
                    additionalProperties:
                      format: uint32
                      minimum: 0.0
                      type: integer
                    default: {}
                    description: The most resources of each offering. One that is not listed has no limit.
                    type: object
                type: object
              stages:
                default: []
                description: >-
                  In the order of promotion. A team that has stages can have new resources only
                  in them.
                items:
                  description: A namespace on a cluster, with its own permissions.
                  properties:
                    applicationNamespaces:
                      default: []
                      description: >-
                        Namespaces where this stage's applications run. A Database may keep a copy of
                        its Secret in them.
                      items:
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                      type: array
                    cluster:
                      default: local
                      description: The name of a RemoteCluster, or local.
                      maxLength: 63
                      type: string
                    credentialReaders:
                      description: "The groups of the members who may read credentials and logs here. Left out: the requesters."
                      items:
                        type: string
                      nullable: true
                      type: array
                    delivery:
                      description: "For the offerings that have no delivery of their own. Left out: as the team says."
                      nullable: true
                      properties:
                        git:
                          description: "Left out: applied directly."
                          nullable: true
                          properties:
                            author:
                              description: >-
                                The author and committer of the commits, for a server whose push rules check
                                them.
                              nullable: true
                              properties:
                                email:
                                  pattern: ^[^<>@\s]+@[^<>@\s]+$
                                  type: string
                                name:
                                  default: Automat
                                  pattern: ^[^<>\s][^<>\n]*$
                                  type: string
                              required:
                              - email
                              type: object
                            branch:
                              default: main
                              pattern: ^[A-Za-z0-9_][-A-Za-z0-9_./]*$
                              type: string
                            path:
                              default: ""
                              description: "The folder that Automat writes in. Left out: the top of the repository."
                              type: string
                            placeholder:
                              description: "Left out or true: an empty ConfigMap takes the place of a namespace's last manifest, so that the sync can prune that."
                              nullable: true
                              type: boolean
                            pullRequest:
                              description: "Left out: it pushes to the branch."
                              nullable: true
                              properties:
                                apiUrl:
                                  description: "Left out: the provider's usual one on the repository's host. A GitLab under a sub-path needs it."
                                  nullable: true
                                  type: string
                                provider:
                                  enum:
                                  - github
                                  - gitlab
                                  - gitea
                                  type: string
                              required:
                              - provider
                              type: object
                            secret:
                              description: >-
                                A Secret in Automat's namespace with a token as its password, and perhaps a
                                username and ca.crt.
                              nullable: true
                              type: string
                            url:
                              description: An http, https or file address, with no password in it.
                              pattern: ^(https?://[^@\s]+|(file://)?/.+)$
                              type: string
                          required:
                          - url
                          type: object
                      type: object
                    kubernetesGroups:
                      description: The credential readers as the API server spells them, for dev environments.
                      items:
                        type: string
                      nullable: true
                      type: array
                    name:
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    namespace:
                      description: No other team or stage may have it on the same cluster.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    production:
                      description: "Whether pages mark it as production. Left out: true if a word of its name is prod, production or prd."
                      nullable: true
                      type: boolean
                    quota:
                      description: For this stage alone. The team's quota applies too.
                      nullable: true
                      properties:
                        monthlyCost:
                          format: double
                          minimum: 0.0
                          nullable: true
                          type: number
                        offerings:
                          additionalProperties:
                            format: uint32
                            minimum: 0.0
                            type: integer
                          default: {}
                          description: The most resources of each offering. One that is not listed has no limit.
                          type: object
                      type: object
                    requesters:
                      description: "The groups of the members who may request and change resources here. Left out: all members."
                      items:
                        type: string
                      nullable: true
                      type: array
                  required:
                  - name
                  - namespace
                  type: object
                maxItems: 20
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
                x-kubernetes-validations:
                - message: Two stages cannot share a namespace on one cluster.
                  rule: >-
                    self.all(a, self.exists_one(b, a.__namespace__ == b.__namespace__ && a.cluster
                    == b.cluster))
              title:
                description: The name that people see.
                nullable: true
                type: string
              trust:
                default: []
                description: >-
                  The pipelines and other workloads that may act for the team. The first entry
                  that accepts a token applies.
                items:
                  description: Lets a workload act for the team with the short-lived token that it already has.
                  properties:
                    credentials:
                      default: false
                      description: Whether it can read credentials and logs.
                      type: boolean
                    issuer:
                      description: Exactly as in the token's iss claim. It must use https, except on loopback.
                      type: string
                    name:
                      description: The caller's name in the history and the audit log.
                      maxLength: 63
                      minLength: 1
                      type: string
                    offerings:
                      description: "Left out: all of them."
                      items:
                        type: string
                      nullable: true
                      type: array
                    ownOnly:
                      default: false
                      description: Whether it reaches only the resources that this entry has created.
                      type: boolean
                    stages:
                      description: "Left out: those that are open to every member."
                      items:
                        type: string
                      nullable: true
                      type: array
                    triggeredBy:
                      description: >-
                        The claim that names who started the job. That person cannot approve its
                        requests.
                      nullable: true
                      type: string
                    when:
                      description: >-
                        CEL over `claims` that must be true, such as claims.repository ==
                        'example/payments'.
                      type: string
                  required:
                  - issuer
                  - name
                  - when
                  type: object
                maxItems: 50
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              webhooks:
                default: []
                description: Where the team's notifications go besides the portal and email.
                items:
                  properties:
                    events:
                      description: "Left out: all of them."
                      items:
                        enum:
                        - approval_needed
                        - decided
                        - ready
                        - failed
                        - degraded
                        - missing
                        - recovered
                        - drifted
                        - expiring
                        - expired
                        - break_glass
                        - shared
                        - test
                        type: string
                      nullable: true
                      type: array
                    format:
                      default: standard
                      enum:
                      - standard
                      - slack
                      type: string
                    name:
                      type: string
                    secret:
                      description: >-
                        A Secret in Automat's namespace with the key url, and for the standard format
                        signingSecret.
                      type: string
                  required:
                  - name
                  - secret
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
            required:
            - namespace
            type: object
          status:
            description: The part of a status that all our kinds share.
            nullable: true
            properties:
              conditions:
                default: []
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                format: int64
                nullable: true
                type: integer
            type: object
        required:
        - spec
        title: Team
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: platformpolicies.automat.internal
spec:
  group: automat.internal
  names:
    categories:
    - automat
    kind: PlatformPolicy
    plural: platformpolicies
    singular: platformpolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Requirements for every request that it matches, in addition to those of the
          offering.
        properties:
          spec:
            description: >-
              Requirements for every request that it matches, in addition to those of the
              offering.
            properties:
              approvals:
                default: []
                description: Who must agree. Every entry that matches applies.
                items:
                  properties:
                    by:
                      default: team
                      enum:
                      - team
                      - platform
                      type: string
                    count:
                      default: 1
                      description: How many different people must agree.
                      format: uint8
                      maximum: 10.0
                      minimum: 1.0
                      type: integer
                    groups:
                      description: "Instead of by: groups from the identity provider, whose people need not be in the team."
                      items:
                        type: string
                      minItems: 1
                      type: array
                    message:
                      description: "A sentence that tells the requester and the approvers why. Left out: they see the condition."
                      nullable: true
                      type: string
                    operations:
                      description: "Left out: every request, except protecting, extending and expiry."
                      items:
                        enum:
                        - create
                        - update
                        - adopt
                        - delete
                        - action
                        - share
                        - unprotect
                        type: string
                      minItems: 1
                      nullable: true
                      type: array
                    when:
                      description: "CEL. Left out: always."
                      nullable: true
                      type: string
                  type: object
                type: array
              lifetime:
                description: For new resources and extensions. The strictest lifetime wins.
                nullable: true
                properties:
                  default:
                    description: "For a request that names none, such as 3d. Left out: the maximum."
                    nullable: true
                    type: string
                  max:
                    description: How far ahead the end may lie, at the request and at each extension.
                    nullable: true
                    type: string
                type: object
              match:
                default:
                  stages: null
                  teams: null
                  offerings: null
                  categories: null
                description: "Every list that is given must match. Left out: every request."
                properties:
                  categories:
                    description: The categories of offerings, in any letter case.
                    items:
                      type: string
                    minItems: 1
                    nullable: true
                    type: array
                  offerings:
                    items:
                      type: string
                    minItems: 1
                    nullable: true
                    type: array
                  stages:
                    items:
                      type: string
                    minItems: 1
                    nullable: true
                    type: array
                  teams:
                    items:
                      type: string
                    minItems: 1
                    nullable: true
                    type: array
                type: object
              protect:
                default: false
                description: New resources start protected, and no policy's lifetime applies to them.
                type: boolean
              rules:
                default: []
                description: What a request must satisfy.
                items:
                  properties:
                    expr:
                      description: CEL that must be true.
                      type: string
                    field:
                      description: The input that the message is shown on.
                      nullable: true
                      type: string
                    message:
                      nullable: true
                      type: string
                  required:
                  - expr
                  type: object
                type: array
              webhook:
                description: Is told of each request that waits for one of this policy's approvals.
                nullable: true
                properties:
                  format:
                    default: standard
                    enum:
                    - standard
                    - slack
                    type: string
                  secret:
                    description: >-
                      A Secret in Automat's namespace with the key url, and for the standard format
                      signingSecret.
                    type: string
                required:
                - secret
                type: object
            type: object
          status:
            description: The part of a status that all our kinds share.
            nullable: true
            properties:
              conditions:
                default: []
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                format: int64
                nullable: true
                type: integer
            type: object
        required:
        - spec
        title: PlatformPolicy
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: remoteclusters.automat.internal
spec:
  group: automat.internal
  names:
    categories:
    - automat
    kind: RemoteCluster
    plural: remoteclusters
    singular: remotecluster
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A further cluster that Automat delivers to.
        properties:
          spec:
            description: A further cluster that Automat delivers to.
            properties:
              kubeconfigSecret:
                description: A Secret in Automat's namespace with the key kubeconfig.
                type: string
            required:
            - kubeconfigSecret
            type: object
          status:
            description: The part of a status that all our kinds share.
            nullable: true
            properties:
              conditions:
                default: []
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                format: int64
                nullable: true
                type: integer
            type: object
        required:
        - spec
        title: RemoteCluster
        type: object
        x-kubernetes-validations:
        - message: Its name has up to 63 lowercase letters, digits and hyphens, and is not local.
          rule: self.metadata.name != 'local' && self.metadata.name.matches('^[a-z0-9-]{1,63}$')
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: databaseservers.automat.internal
spec:
  group: automat.internal
  names:
    categories:
    - automat
    kind: DatabaseServer
    plural: databaseservers
    singular: databaseserver
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.host
      name: Host
      type: string
    - jsonPath: .status.version
      name: Version
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A PostgreSQL server on which Automat may make databases.
        properties:
          spec:
            description: A PostgreSQL server on which Automat may make databases.
            properties:
              adminDatabase:
                default: postgres
                description: The database that the admin role connects to.
                type: string
              adminSecret:
                description: |-
                  A Secret in Automat's namespace with the username and password of a role that has CREATEDB and
                  CREATEROLE, and ca.crt if the server's certificate comes from a private authority.
                type: string
              backupStore:
                description: "Where backups are kept. Left out: the server's databases have none."
                nullable: true
                properties:
                  folder:
                    description: An absolute path that every replica of the controller has mounted.
                    nullable: true
                    pattern: ^/
                    type: string
                  s3:
                    description: A bucket on S3, or on a service that speaks its protocol.
                    nullable: true
                    properties:
                      bucket:
                        pattern: ^[A-Za-z0-9][-._A-Za-z0-9]*$
                        type: string
                      checksums:
                        description: >-
                          Sends a SHA-256 checksum with each upload. A bucket with Object Lock requires
                          that.
                        type: boolean
                      endpoint:
                        description: "The service's URL. Left out: Amazon's."
                        nullable: true
                        pattern: ^https?://\S+$
                        type: string
                      prefix:
                        description: The folder in the bucket.
                        nullable: true
                        type: string
                      region:
                        description: "Left out: the controller's AWS_REGION, or else us-east-1."
                        nullable: true
                        pattern: ^[-_A-Za-z0-9]+$
                        type: string
                      secret:
                        description: |-
                          A Secret in Automat's namespace with accessKeyId, secretAccessKey and perhaps sessionToken. Left out: the
                          controller's workload identity, from the standard AWS variables.
                        type: string
                    required:
                    - bucket
                    type: object
                type: object
                x-kubernetes-validations:
                - message: Name either s3 or folder.
                  rule: has(self.s3) != has(self.folder)
              default:
                default: false
                description: Takes the databases that name no server.
                type: boolean
              host:
                description: The name or address at which the controller and applications reach the server.
                type: string
              port:
                default: 5432
                format: uint16
                maximum: 65535.0
                minimum: 0.0
                type: integer
              sslMode:
                default: verify-full
                description: >-
                  verify-ca checks the certificate against ca.crt, but not the host name, as
                  Cloud SQL needs.
                enum:
                - verify-full
                - verify-ca
                - disable
                type: string
            required:
            - adminSecret
            - host
            type: object
          status:
            description: The part of a status that all our kinds share.
            nullable: true
            properties:
              clientVersion:
                description: The major version of the pg_dump and pg_restore that are used for this server.
                format: uint32
                minimum: 0.0
                nullable: true
                type: integer
              conditions:
                default: []
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                format: int64
                nullable: true
                type: integer
              openDatabases:
                default: []
                description: Databases that every role, and so every tenant, may connect to.
                items:
                  type: string
                type: array
              unclaimedDatabases:
                default: []
                description: >-
                  Databases that Automat created on the server, and that no Database in this
                  cluster owns. The first 200.
                items:
                  properties:
                    connections:
                      description: How many connections are open.
                      format: uint32
                      minimum: 0.0
                      type: integer
                    id:
                      description: The UID of the Database that owned it.
                      type: string
                    name:
                      description: Its name on the server.
                      type: string
                    released:
                      description: >-
                        NAMESPACE/NAME of the Database that released it. Without this, a Database in
                        another cluster may still own it.
                      nullable: true
                      type: string
                  required:
                  - connections
                  - id
                  - name
                  type: object
                type: array
              version:
                nullable: true
                type: string
            type: object
        required:
        - spec
        title: DatabaseServer
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: databases.automat.internal
spec:
  group: automat.internal
  names:
    categories:
    - automat
    kind: Database
    plural: databases
    singular: database
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.size
      name: Size
      type: string
    - jsonPath: .status.server
      name: Server
      type: string
    - jsonPath: .status.database
      name: Database
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A PostgreSQL database with its own owner role, on a shared server.
        properties:
          spec:
            description: A PostgreSQL database with its own owner role, on a shared server.
            properties:
              backup:
                description: When a database is backed up, and for how long the backups stay.
                nullable: true
                properties:
                  retention:
                    description: "How long a backup is kept, such as 12h, 30d or 8w. Left out: 30d."
                    nullable: true
                    pattern: ^[1-9][0-9]{0,3}[smhdw]$
                    type: string
                  schedule:
                    description: "A cron schedule of five fields in UTC, such as \"0 3 * * *\". Left out: only on request."
                    maxLength: 200
                    nullable: true
                    pattern: ^\S+( +\S+){4}$
                    type: string
                type: object
              claim:
                description: >-
                  The id of an earlier Database with this name, whose data this one takes over.
                  See status.existing.
                maxLength: 253
                nullable: true
                type: string
              copyTo:
                description: Application namespaces of the team that get a copy of the Secret.
                items:
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                  type: string
                maxItems: 50
                type: array
              extensions:
                description: >-
                  PostgreSQL extensions to install. One that is taken off the list stays
                  installed.
                items:
                  enum:
                  - btree_gin
                  - btree_gist
                  - citext
                  - cube
                  - dict_int
                  - fuzzystrmatch
                  - hstore
                  - intarray
                  - isn
                  - lo
                  - ltree
                  - pg_trgm
                  - pgcrypto
                  - seg
                  - tablefunc
                  - tcn
                  - tsm_system_rows
                  - tsm_system_time
                  - unaccent
                  - uuid-ossp
                  type: string
                type: array
              fromBackup:
                description: >-
                  A DatabaseBackup that the database starts as a copy of. It is in the same
                  namespace, or in that of fromStage.
                maxLength: 253
                nullable: true
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                type: string
                x-kubernetes-validations:
                - message: The backup that a database started from cannot change.
                  rule: self == oldSelf
              fromStage:
                description: >-
                  Another of the team's stages on this cluster, which has that backup. The backup
                  must carry a grant for this database.
                maxLength: 63
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: The backup that a database started from cannot change.
                  rule: self == oldSelf
              passwordRotation:
                description: Any new value changes the password once.
                maxLength: 253
                nullable: true
                type: string
              server:
                description: "The DatabaseServer to use. Left out: the default one."
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: A database cannot move to another server.
                  rule: self == oldSelf
              size:
                default: small
                description: "Sets how many connections can be open at once: 20 for small, 50 for medium, 100 for large."
                enum:
                - small
                - medium
                - large
                type: string
            type: object
            x-kubernetes-validations:
            - fieldPath: .fromBackup
              message: The backup that a database started from cannot change.
              rule: has(self.fromBackup) == has(oldSelf.fromBackup)
            - fieldPath: .fromStage
              message: The backup that a database started from cannot change.
              rule: has(self.fromStage) == has(oldSelf.fromStage)
          status:
            description: The part of a status that all our kinds share.
            nullable: true
            properties:
              backupFailure:
                description: Why the scheduled backups, or the last backup before a drop, do not work.
                nullable: true
                type: string
              backups:
                description: Whether the server has a store for backups.
                nullable: true
                type: boolean
              claimedFrom:
                description: The UID of the earlier Database whose data it has claimed.
                nullable: true
                type: string
              closedAt:
                description: When applications were locked out for the last backup.
                format: date-time
                nullable: true
                type: string
              conditions:
                default: []
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              connectionLimit:
                format: uint16
                maximum: 65535.0
                minimum: 0.0
                nullable: true
                type: integer
              connections:
                description: How many connections are open.
                format: uint32
                minimum: 0.0
                nullable: true
                type: integer
              copiedTo:
                default: []
                description: The namespaces that have a copy of the Secret.
                items:
                  type: string
                type: array
              database:
                description: >-
                  The name of the database and of its owner role. Set once the database has been
                  made.
                nullable: true
                type: string
              existing:
                description: The data of an earlier Database with this name, which this one can claim.
                nullable: true
                properties:
                  id:
                    description: The value for spec.claim.
                    type: string
                  released:
                    description: >-
                      Whether its Database gave it up. If not, a Database in another cluster may
                      still own it.
                    type: boolean
                required:
                - id
                - released
                type: object
              host:
                nullable: true
                type: string
              lastBackup:
                description: The newest completed DatabaseBackup that has not failed its verification.
                nullable: true
                type: string
              lastGoodBackupAt:
                description: When the newest verified backup was completed.
                format: date-time
                nullable: true
                type: string
              measuredAt:
                description: When the size or the connections last changed.
                format: date-time
                nullable: true
                type: string
              nextBackupAt:
                description: >-
                  Time is a wrapper around time.Time which supports correct marshaling to YAML
                  and JSON.  Wrappers are provided for many of the factory methods that the time
                  package offers.
                format: date-time
                nullable: true
                type: string
              notes:
                default: []
                description: What was asked for and cannot be had.
                items:
                  type: string
                type: array
              observedGeneration:
                format: int64
                nullable: true
                type: integer
              passwordRotation:
                description: The last value of spec.passwordRotation that was acted on.
                nullable: true
                type: string
              port:
                format: uint16
                maximum: 65535.0
                minimum: 0.0
                nullable: true
                type: integer
              privateCa:
                description: >-
                  Whether the server's certificate comes from a private CA, which the Secret has
                  as ca.crt.
                nullable: true
                type: boolean
              restoredFrom:
                description: The DatabaseBackup that it started from. Set once the restore is done.
                nullable: true
                type: string
              retryAt:
                description: When a last backup that failed is tried again.
                format: date-time
                nullable: true
                type: string
              rotations:
                description: How often the password has been rotated.
                format: uint32
                minimum: 0.0
                nullable: true
                type: integer
              secret:
                description: The Secret with the connection details.
                nullable: true
                type: string
              server:
                description: The server, fixed before anything is made on it.
                nullable: true
                type: string
              sizeOnDisk:
                description: Such as "7.6 MiB".
                nullable: true
                type: string
            type: object
        required:
        - spec
        title: Database
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: databasebackups.automat.internal
spec:
  group: automat.internal
  names:
    categories:
    - automat
    kind: DatabaseBackup
    plural: databasebackups
    singular: databasebackup
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.database
      name: Database
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.size
      name: Size
      type: string
    - jsonPath: .status.verifiedAt
      name: Verified
      type: string
    - jsonPath: .status.expiresAt
      name: Expires
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: One dump of a Database. It outlives the database.
        properties:
          spec:
            description: One dump of a Database. It outlives the database.
            properties:
              database:
                description: The Database to back up, in the same namespace.
                maxLength: 253
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                type: string
                x-kubernetes-validations:
                - message: A backup's database cannot change.
                  rule: self == oldSelf
            required:
            - database
            type: object
          status:
            description: The part of a status that all our kinds share.
            nullable: true
            properties:
              checksum:
                description: The file's SHA-256, which a restore checks first.
                nullable: true
                type: string
              completedAt:
                description: When it completed or failed.
                format: date-time
                nullable: true
                type: string
              conditions:
                default: []
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              databaseUid:
                description: Tells the database from a later one of the same name.
                nullable: true
                type: string
              expiresAt:
                description: >-
                  When it is removed, unless it is the newest or the newest verified backup of a
                  database that still exists.
                format: date-time
                nullable: true
                type: string
              failure:
                description: Why it failed.
                nullable: true
                type: string
              lastCopySince:
                description: >-
                  When it was found to be the last copy of a database that is gone. Its retention
                  then counts from this time.
                format: date-time
                nullable: true
                type: string
              observedGeneration:
                format: int64
                nullable: true
                type: integer
              phase:
                default: Pending
                enum:
                - Pending
                - Running
                - Completed
                - Failed
                type: string
              retention:
                description: The database's retention, as last seen.
                nullable: true
                type: string
              searchPath:
                description: The owner's search_path at the time of the dump.
                nullable: true
                type: string
              server:
                description: The DatabaseServer whose store holds the file.
                nullable: true
                type: string
              size:
                description: The file's size, such as "7.6 MiB".
                nullable: true
                type: string
              verificationFailure:
                description: Why it could not be restored into a scratch database.
                nullable: true
                type: string
              verifiedAt:
                description: When it was restored into a scratch database.
                format: date-time
                nullable: true
                type: string
            type: object
        required:
        - spec
        title: DatabaseBackup
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: databaselogins.automat.internal
spec:
  group: automat.internal
  names:
    categories:
    - automat
    kind: DatabaseLogin
    plural: databaselogins
    singular: databaselogin
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.database
      name: Database
      type: string
    - jsonPath: .spec.access
      name: Access
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A read-only or read-write login for a Database, with a password of its own.
        properties:
          spec:
            description: A read-only or read-write login for a Database, with a password of its own.
            properties:
              access:
                default: read-only
                description: >-
                  read-only can select from every table. read-write can also insert, update and
                  delete. Neither can change the schema.
                enum:
                - read-only
                - read-write
                type: string
              database:
                description: The Database, in the same namespace.
                maxLength: 253
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                type: string
                x-kubernetes-validations:
                - message: A login's database cannot change.
                  rule: self == oldSelf
            required:
            - database
            type: object
          status:
            description: The part of a status that all our kinds share.
            nullable: true
            properties:
              conditions:
                default: []
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              notes:
                default: []
                description: Where the login can do more than its access says.
                items:
                  type: string
                type: array
              observedGeneration:
                format: int64
                nullable: true
                type: integer
              privateCa:
                description: >-
                  Whether the server's certificate comes from a private CA, which the Secret has
                  as ca.crt.
                nullable: true
                type: boolean
              secret:
                description: The Secret with the connection details.
                nullable: true
                type: string
              server:
                description: The server, recorded before the role is created on it.
                nullable: true
                type: string
              username:
                description: The name of the role.
                nullable: true
                type: string
            type: object
        required:
        - spec
        title: DatabaseLogin
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: devenvironments.automat.internal
spec:
  group: automat.internal
  names:
    categories:
    - automat
    kind: DevEnvironment
    plural: devenvironments
    shortNames:
    - devenv
    singular: devenvironment
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.size
      name: Size
      type: string
    - jsonPath: .status.namespace
      name: Environment
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A fenced namespace for a team to work in.
        properties:
          spec:
            description: A fenced namespace for a team to work in.
            properties:
              asleep:
                description: |-
                  Scales Deployments and StatefulSets to zero and suspends CronJobs, until it is turned off. With a schedule, a change of
                  this value holds until the next scheduled change.
                nullable: true
                type: boolean
              database:
                default: false
                description: >-
                  Adds a PostgreSQL database, with its connection details in the Secret
                  "database".
                type: boolean
              dns:
                default: false
                description: Gives the environment a DNS name.
                type: boolean
              fromBackup:
                description: A DatabaseBackup of the team that the database starts as a copy of.
                maxLength: 253
                nullable: true
                pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                type: string
              monitoring:
                default: false
                description: Has Prometheus scrape the port called "metrics" of every pod.
                type: boolean
              schedule:
                description: When the environment is awake. It sleeps at all other times.
                nullable: true
                properties:
                  days:
                    description: "The days on which it wakes. Left out: Monday to Friday."
                    items:
                      enum:
                      - Mon
                      - Tue
                      - Wed
                      - Thu
                      - Fri
                      - Sat
                      - Sun
                      type: string
                    maxItems: 7
                    minItems: 1
                    type: array
                  sleepAt:
                    description: >-
                      A time of day, such as 19:00. If it is not later than the waking time, the
                      environment sleeps on the next day.
                    pattern: ^([01]?[0-9]|2[0-3]):[0-5][0-9]$
                    type: string
                  timeZone:
                    description: >-
                      An IANA time zone, such as Europe/Berlin. The schedule follows its
                      daylight-saving time.
                    type: string
                  wakeAt:
                    description: A time of day, such as 08:00.
                    pattern: ^([01]?[0-9]|2[0-3]):[0-5][0-9]$
                    type: string
                required:
                - sleepAt
                - timeZone
                - wakeAt
                type: object
              size:
                default: small
                description: "Sets the quota: 2 CPUs and 4 GiB for small, 4 and 8 for medium, 8 and 16 for large."
                enum:
                - small
                - medium
                - large
                type: string
              sleepRequest:
                description: >-
                  Any new value makes asleep count as changed, so that it can override the
                  schedule a second time.
                nullable: true
                type: string
            type: object
          status:
            description: The part of a status that all our kinds share.
            nullable: true
            properties:
              asleep:
                default: false
                type: boolean
              conditions:
                default: []
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              database:
                description: The Database beside this object. Set once it has been made.
                nullable: true
                type: string
              groups:
                description: The groups that have access. They keep it if their Team is deleted.
                items:
                  type: string
                nullable: true
                type: array
              hostname:
                description: The DNS name, while it is published.
                nullable: true
                type: string
              manualSleep:
                description: >-
                  The last change of spec.asleep or spec.sleepRequest that the controller has
                  seen.
                nullable: true
                properties:
                  asleep:
                    type: boolean
                  request:
                    nullable: true
                    type: string
                  since:
                    description: >-
                      When the controller saw it. It is removed once the schedule has taken over
                      again.
                    format: date-time
                    nullable: true
                    type: string
                required:
                - asleep
                type: object
              monitored:
                default: false
                description: Whether it has a PodMonitor.
                type: boolean
              namespace:
                nullable: true
                type: string
              namespaceUid:
                description: >-
                  Proves that the namespace is this environment's, even after its labels were
                  edited.
                nullable: true
                type: string
              nextChangeAt:
                description: When the schedule next wakes the environment, or puts it to sleep.
                format: date-time
                nullable: true
                type: string
              notes:
                default: []
                description: What was asked for and cannot be had.
                items:
                  type: string
                type: array
              observedGeneration:
                format: int64
                nullable: true
                type: integer
              secret:
                description: The Secret with the kubeconfig, beside this object.
                nullable: true
                type: string
            type: object
        required:
        - spec
        title: DevEnvironment
        type: object
    served: true
    storage: true
    subresources:
      status: {}
