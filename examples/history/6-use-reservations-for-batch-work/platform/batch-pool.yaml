apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: GCPManagedMachinePool
metadata:
  name: batch
spec:
  machineType: n2-standard-8
  reservationAffinity:
    consumeReservationType: ANY_RESERVATION
