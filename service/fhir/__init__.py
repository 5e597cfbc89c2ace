"""FHIR R4 and CDS Hooks: resources to values, and risks to resources and cards."""
