# An archive of one file. Its Task runs in the pipelines namespace, and finds its Stack and the governance policy in
# the control namespace. Serve it from under pipelines.archiveUrls, and name it in a Stack: see docs/pipelines.md.
#Kabanero! on activate substitute StackId for text '@STACK@'
#Kabanero! on activate substitute ControlNamespace for text '@CONTROL@'
#Kabanero! on activate substitute PipelinesNamespace for text '@PIPELINES@'
apiVersion: tekton.dev/v1
kind: Task
metadata:
  name: "@STACK@-look-up"
spec:
  description: Finds the images of the Stack @STACK@ and the governance policy, for a run in @PIPELINES@.
  params:
  - {name: kubectl-image, type: string, description: Any image with sh and kubectl.}
  steps:
  - name: look-up
    image: $(params.kubectl-image)
    script: |
      #!/bin/sh
      set -eu
      images=$(kubectl get stacks --namespace '@CONTROL@' --field-selector 'metadata.name=@STACK@' \
        --output 'jsonpath={.items[*].status.versions[?(@.status=="active")].images[*].image}')
      policy=$(kubectl get kabaneros --namespace '@CONTROL@' \
        --output 'jsonpath={.items[0].spec.governancePolicy.stackPolicy}')
      if [ -z "$images" ]; then
        echo "The Stack @STACK@ in @CONTROL@ has no active version with an image." >&2
        exit 1
      fi
      echo "images: $images"
      echo "policy: ${policy:-activeDigest}"
